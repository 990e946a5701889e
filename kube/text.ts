/** `a, b, c and 7 more` */
export function some(items: string[], limit = 10, separator = ', '): string {
  return items.slice(0, limit).join(separator) + (items.length > limit ? ` and ${items.length - limit} more` : '');
}
