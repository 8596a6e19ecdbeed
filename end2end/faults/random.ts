/** Numbers that are the same for the same seed (Park and Miller's generator). */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = ((Math.abs(seed) * 2654435761) % 2147483646) + 1;
  }

  between(least: number, most: number): number {
    this.state = (this.state * 48271) % 2147483647;
    return least + Math.floor((this.state / 2147483647) * (most - least + 1));
  }

  pick<T>(items: T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  shuffled<T>(items: T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
