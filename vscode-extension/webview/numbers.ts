import type { Series } from "../src/results/report";

const USUAL_DIGITS = 7;
const MOST_DIGITS = 17;

/** An array as the views need it. */
export class Numbers {
  readonly floats: Float64Array;
  /** Of the finite values; with none, `least` is above `most`. */
  readonly least: number | bigint = Infinity;
  readonly most: number | bigint = -Infinity;
  readonly notFinite: number = 0;
  private readonly digits: number;

  constructor(readonly values: Series["values"]) {
    this.floats = values instanceof Float64Array ? values : Float64Array.from(values, Number);
    for (const value of values) {
      if (isFinite(value)) {
        this.least = value < this.least ? value : this.least;
        this.most = value > this.most ? value : this.most;
      } else {
        this.notFinite++;
      }
    }
    // Values that differ only far down need more digits, or they would all look the same.
    const [least, most] = [Number(this.least), Number(this.most)];
    const shared = most > least ? Math.log10(Math.max(-least, most) / (most - least)) : 0;
    this.digits = Math.min(Math.max(Math.ceil(shared) + 3, USUAL_DIGITS), MOST_DIGITS);
  }

  /** From 0 for the least value to 1 for the greatest. In halves, so that a huge span does not overflow. */
  fraction(value: number): number {
    const [least, most] = [Number(this.least) / 2, Number(this.most) / 2];
    return most > least ? (value / 2 - least) / (most - least) : 0.5;
  }

  /** Whole numbers keep every digit. */
  brief(value: number | bigint): string {
    return typeof value === "bigint" || Number.isSafeInteger(value)
      ? exact(value)
      : String(Number(value.toPrecision(this.digits)));
  }
}

export function isFinite(value: number | bigint): boolean {
  return typeof value === "bigint" || Number.isFinite(value);
}

export function exact(value: number | bigint): string {
  return Object.is(value, -0) ? "-0" : String(value);
}
