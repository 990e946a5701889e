export const INVARIANTS = {
  converges: 'the fleet converges to the same state as without faults',
  deletes: 'nothing is deleted that the user did not remove',
  foreign: 'nothing foreign is changed',
  pause: 'nothing is written under an acknowledged pause',
  requests: 'no acknowledged pause, approval or detach is lost',
  resurrection: 'a deleted object is not resurrected',
  deadlines: 'deadlines keep their start',
  secrets: 'no secret is in a history, log, metric, status or REST reply',
  quiet: 'once settled there are no writes',
};

export type Invariant = keyof typeof INVARIANTS;

export class Violation extends Error {
  constructor(
    readonly invariant: Invariant,
    evidence: string,
  ) {
    super(`It is not true that ${INVARIANTS[invariant]}: ${evidence}`);
  }
}
