/** Which object each workflow refers to, and the other way round. */
export class UserIndex {
  private readonly targets = new Map<string, string>();
  private readonly users = new Map<string, Set<string>>();

  set(user: string, target: string | undefined): void {
    const before = this.targets.get(user);
    if (before !== undefined) {
      const others = this.users.get(before);
      if (others?.delete(user) && others.size === 0) this.users.delete(before);
      this.targets.delete(user);
    }
    if (!target) return;
    this.targets.set(user, target);
    this.users.set(target, (this.users.get(target) ?? new Set<string>()).add(user));
  }

  has(user: string): boolean {
    return this.targets.has(user);
  }

  usersOf(target: string): string[] {
    return [...(this.users.get(target) ?? [])];
  }
}
