/**
 * Gives objects fields that are read from a source only when they are used, for values that are costly and seldom needed.
 * Unlike a class's getters, they survive a spread; unlike a literal's, they leave the object quick.
 */
export function lazyFields<Source, Fields extends object>(
  readers: { [Name in keyof Fields]: (source: Source) => Fields[Name] },
): <Target extends object>(target: Target, source: Source) => Target & Fields {
  const SOURCE = Symbol('source');
  const fields = Object.entries<(source: Source) => unknown>(readers).map(
    ([name, read]): [string, PropertyDescriptor] => [
      name,
      {
        enumerable: true,
        configurable: true,
        get(this: { [SOURCE]: Source }) {
          return read(this[SOURCE]);
        },
        set(value: unknown) {
          Object.defineProperty(this, name, { value, writable: true });
        },
      },
    ],
  );
  return (target, source) => {
    const whole = Object(target);
    Object.defineProperty(whole, SOURCE, { value: source });
    for (const [name, descriptor] of fields) Object.defineProperty(whole, name, descriptor);
    return whole;
  };
}
