import { writeFile } from 'node:fs/promises';
import { Argument, Command } from 'commander';
import { Sandbox } from '../sandbox/sandbox.ts';
import { untilInterrupted } from '../starters/cli/lifetime.ts';
import { note, print, table } from '../starters/cli/terminal.ts';
import { importBenchmark } from './import.ts';
import { hubInstallBenchmark } from './hub-install.ts';
import { observabilityBenchmark } from './observability.ts';
import { providersBenchmark } from './providers.ts';
import { deployablesBenchmark } from './deployables.ts';
import { fleetBenchmark } from './fleet.ts';
import { failoverBenchmark, hangingBenchmark, wakeUpsBenchmark } from './resilience.ts';
import type { Benchmark, BenchOptions, Figures } from './measure.ts';

const BENCHMARKS: Record<string, Benchmark> = {
  import: importBenchmark,
  'hub-install': hubInstallBenchmark,
  observability: observabilityBenchmark,
  providers: providersBenchmark,
  deployables: deployablesBenchmark,
  hanging: hangingBenchmark,
  failover: failoverBenchmark,
  'wake-ups': wakeUpsBenchmark,
  fleet: fleetBenchmark,
};

function medians(runs: Figures[]): Figures {
  const median = (name: string): number =>
    runs.map((run) => run[name] ?? NaN).sort((a, b) => a - b)[Math.floor(runs.length / 2)] ?? NaN;
  return Object.fromEntries(Object.keys(runs[0] ?? {}).map((name) => [name, Number(median(name).toPrecision(3))]));
}

const program = new Command('npm run bench --')
  .addArgument(new Argument('[benchmarks...]').choices(Object.keys(BENCHMARKS)))
  .option('--runs <count>', 'runs to take the median of', Number, 3)
  .option('--clusters <count>', "instead of the benchmark's own number", Number)
  .option('--latency-ms <ms>', 'delay for each request to a managed cluster', Number, 0)
  .option('--payload-kb <size>', "the size of the Deployable's ConfigMap", Number, 2)
  .option('--idle-minutes <count>', 'how long the fleet is left alone', Number, 10)
  .option('--churn-minutes <count>', 'how long the fleet is changed while its memory is watched', Number, 60)
  .option('--peer <binary>', 'also measure this Go controller, in turn')
  .option('--json <file>', 'write every run and the medians here')
  .parse();
const options = program.opts<BenchOptions & { runs: number; json?: string }>();

await untilInterrupted(async ({ cleanups }) => {
  const results: Record<string, Record<string, { runs: Figures[]; median: Figures }>> = {};
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (program.args.length > 0 && !program.args.includes(name)) continue;
    const result: (typeof results)[string] = (results[name] = {});
    for (let run = 1; run <= options.runs; run++) {
      for (const [contender, measure] of Object.entries(benchmark(options))) {
        const sandbox = await Sandbox.create(note);
        cleanups.push(() => sandbox.stop());
        const figures = await measure(sandbox);
        await sandbox.stop();
        const runs = [...(result[contender]?.runs ?? []), figures];
        result[contender] = { runs, median: medians(runs) };
        note(`${name}, ${contender}, run ${run}: ${JSON.stringify(medians([figures]))}`);
      }
    }
    const columns = Object.values(result).map(({ median }) => median);
    const figureNames = [...new Set(columns.flatMap((column) => Object.keys(column)))];
    print(
      `\n${table([[name, ...Object.keys(result)], ...figureNames.map((figure) => [figure, ...columns.map((column) => column[figure]?.toString())])])}\n`,
    );
  }
  if (options.json) await writeFile(options.json, JSON.stringify(results, undefined, 2));
});
process.exit();
