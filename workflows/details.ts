import type { Status } from './contract.ts';

const MAX_LIST_ITEMS = 20;

/**
 * Names and messages come from users and clusters, and must not turn into links, images or HTML.
 * Only these characters are escaped, as the Web UI would show the backslash before any other.
 */
export function escapeMarkdown(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[\\`*_{}[\]()#+.!:|&<>~^$-]/g, '\\$&');
}

/** The Web UI curls quotes, which would spoil a command that is meant to be copied. Code is left as it is. */
function asMarkdown(text: string): string {
  if (!text.includes('"') || text.includes('`')) return escapeMarkdown(text);
  return `\`${text.replace(/\s+/g, ' ')}\``;
}

/** A status as labelled lines, for every place that shows one. */
export function statusLines(status: Status): [label: string, text: string][] {
  const listed = (items: string[]): string =>
    items.slice(0, MAX_LIST_ITEMS).join('; ') +
    (items.length > MAX_LIST_ITEMS ? `; and ${items.length - MAX_LIST_ITEMS} more` : '');
  const labelOf = (name: string): string =>
    name
      .replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
      .replace(/^./, (letter) => letter.toUpperCase());
  const { step, since, running, cause, message, blockedBy, nextAction, retryAt, rejectedSignal, facts } = status;
  const fields = { step, since, running, cause, message, blockedBy, nextAction, retryAt, rejectedSignal, ...facts };
  return Object.entries<string | string[] | undefined>(fields).flatMap(([name, value]) =>
    value?.length ? [[labelOf(name), Array.isArray(value) ? listed(value) : value]] : [],
  );
}

/** The Web UI's "current details". */
export function renderDetails(status: Status): string {
  const lines = statusLines(status).map(([label, text]) => `- **${escapeMarkdown(label)}:** ${asMarkdown(text)}`);
  return [`### ${escapeMarkdown(status.phase)}`, ...lines].join('\n');
}
