import { previewOf } from '../../../activities/deployables/preview.ts';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { Problem } from '../../../kube/problem.ts';
import { connectFleet, connectHub } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { PART_OF_ANNOTATION, readDeployables, type FileOptions } from '../deployable-files.ts';
import { asIfApplied, configuredContext, keyOfTarget, readTarget, runningContext } from '../deployable-session.ts';
import { previewText } from '../preview-text.ts';
import { printResult } from '../terminal.ts';

export interface PlanOptions extends HubOptions, OutputOptions, FileOptions {
  config?: string;
}

export async function plan(target: string | undefined, options: PlanOptions): Promise<void> {
  if ((target === undefined) === (options.file === undefined))
    throw new Problem(INVALID_REQUEST, 'plan takes either a workflow id or -f');
  if (target !== undefined) keyOfTarget(target);
  const hub = await connectHub(options);
  const context = await (options.config
    ? configuredContext(hub, options.config)
    : runningContext(await connectFleet(hub)));
  const { deployables, read } =
    target === undefined
      ? await asIfApplied(hub, await readDeployables(hub, context.namespace, options))
      : { ...(await asIfApplied(hub, [])), deployables: [await readTarget(hub, target)] };

  const previews = [];
  for (const deployable of deployables.filter(({ metadata }) => !metadata.annotations?.[PART_OF_ANNOTATION]))
    previews.push(await previewOf(context, deployable, read));
  const text = previews.map(previewText).join('\n\n');
  printResult(options, previews, () => text);
  if (previews.some(({ problems }) => problems.length > 0)) process.exitCode = 1;
}
