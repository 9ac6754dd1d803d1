// A queue whose `shift` stays quick. An array's copies all the rest, once it is long.

export class Fifo<T> {
  #front: T[] = [];
  #back: T[] = [];

  get length() {
    return this.#front.length + this.#back.length;
  }

  push(item: T): void {
    this.#back.push(item);
  }

  peek(): T | undefined {
    return this.#front.length > 0 ? this.#front.at(-1) : this.#back[0];
  }

  shift(): T | undefined {
    if (this.#front.length === 0) [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    return this.#front.pop();
  }
}
