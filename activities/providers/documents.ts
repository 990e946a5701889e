import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { parseManifests } from '../../kube/yaml.ts';
import { collecting } from './findings.ts';
import { isOpenShiftBuild } from './openshift-build.ts';
import { substitute } from './substitute.ts';
import { MAX_COMPONENTS_BYTES, tooLarge } from './transport.ts';

/** The API server takes no larger request. */
const MAX_DOCUMENT_LENGTH = 3 * 2 ** 20;
const MAX_DOCUMENTS = 2000;
const MAX_PROBLEMS = 10;

/** Before each `---`, unless a directive belongs to it. */
const DOCUMENT_START = /^(?=---(?:\s|$))(?<!^%.*\r?\n)/m;

export interface Components {
  /** Each object, with the variables that went into it. */
  objects: { object: KubeObject; variables: Set<string> }[];
  missingVariables: Set<string>;
  problems: Problem[];
}

/** In a stock release, clusterctl tolerates spaces around a plain name. */
const withoutPadding = (text: string): string =>
  text.replace(/\$\$|\$\{ *(\w+) *\}/g, (all, name?: string) => (name ? `\${${name}}` : all));

/** Only a document that fails is parsed again at its place, for line numbers that are those of the file. */
function parseAtLine(text: string, line: number, source: string): KubeObject[] {
  try {
    return parseManifests(text, source);
  } catch {
    return parseManifests('\n'.repeat(line - 1) + text, `${source}, document at line ${line}`);
  }
}

/** Substitutes and parses one document at a time, so that a broken one hides nothing about the others. */
export async function readComponents(
  text: string,
  variables: ReadonlyMap<string, string>,
  source: string,
): Promise<Components> {
  const components: Components = { objects: [], missingVariables: new Set(), problems: [] };
  const { objects, missingVariables, problems } = components;
  const documents = (isOpenShiftBuild(text) ? text : withoutPadding(text)).split(DOCUMENT_START, MAX_DOCUMENTS + 1);
  if (documents.length > MAX_DOCUMENTS || documents.some(({ length }) => length > MAX_DOCUMENT_LENGTH)) {
    const message = `${source}: the limit is ${MAX_DOCUMENTS} documents of ${MAX_DOCUMENT_LENGTH / 2 ** 20} MiB each`;
    return { ...components, problems: [new Problem('Components too large', message)] };
  }

  let [line, size] = [1, 0];
  for (const document of documents) {
    const { text: blanked, used, missing, fault } = substitute(document, variables);
    // A blank can break the YAML around it, and that would be reported as a second fault.
    const filled = [...missing].map((name) => [name, 'unset'] as const);
    const expanded = missing.size > 0 ? substitute(document, new Map([...variables, ...filled])).text : blanked;
    for (const name of missing) missingVariables.add(name);
    size += expanded.length;
    if (size > MAX_COMPONENTS_BYTES) return { ...components, problems: [tooLarge(source)] };
    if (fault) {
      const message = `${source}: the expression at line ${line + fault.line - 1} is malformed: ${fault.why}`;
      problems.push(new Problem('Invalid substitution', message, { nextAction: 'For a literal ${, write $${.' }));
    } else {
      for (const object of collecting(problems, () => parseAtLine(expanded, line, source)) ?? [])
        objects.push({ object, variables: used });
    }
    if (problems.length >= MAX_PROBLEMS) break;
    line += document.split('\n').length - 1;
    await yieldToOthers();
  }
  return components;
}
