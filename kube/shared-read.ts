/**
 * Lets concurrent callers share a read without ever getting a stale answer: each call is answered by a read that
 * began after it was made. `spacingMs` keeps reads apart, so that a burst of callers shares even fewer of them.
 */
export function sharedRead<T>(read: () => Promise<T>, spacingMs = 0): () => Promise<T> {
  let previous: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;

  return () => {
    next ??= previous.then(() => {
      const spacing = new Promise((resolve) => setTimeout(resolve, spacingMs));
      next = undefined;
      const result = read();
      previous = Promise.allSettled([result, spacing]);
      return result;
    });
    return next;
  };
}
