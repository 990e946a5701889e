import { z } from 'zod';
import { Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';

const INVALID = 'Invalid release metadata';

const metadataSchema = z.object({
  releaseSeries: z.array(
    z.object({ major: z.number().default(0), minor: z.number().default(0), contract: z.string().max(63) }),
  ),
});

/** The Cluster API contract that a release's `metadata.yaml` gives for its version. */
export function contractOf(metadata: string, version: string, source: string): string {
  const { releaseSeries } = validate(metadataSchema, parseYaml(metadata, source), { reason: INVALID, source });
  const series = releaseSeries.find(({ major, minor }) =>
    `${version}.`.replace(/^v/, '').startsWith(`${major}.${minor}.`),
  );
  if (series) return series.contract;
  throw new Problem(INVALID, `${source} has no release series for ${version}`, {
    nextAction: 'Use the metadata.yaml of the same release.',
  });
}

/** A core on v1beta2 still serves providers on v1beta1. */
export function contractProblems(contract: string | undefined, core: string | undefined): Problem[] {
  if (!contract || !core || contract === core || (core === 'v1beta2' && contract === 'v1beta1')) return [];
  return [
    new Problem('Incompatible contract', `the release has contract ${contract}, and the core provider has ${core}`, {
      nextAction: 'Load releases of the same contract.',
    }),
  ];
}
