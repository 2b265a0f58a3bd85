export interface Node {
  id: string;
  dependsOn: readonly string[];
}

/** A cycle among the nodes, as `a -> b -> a`, if there is one. Dependencies outside the list are taken as met. */
export function findCycle(nodes: readonly Node[]): string | undefined {
  const left = new Map(nodes.map((node) => [node.id, node]));
  for (let size = -1; size !== left.size; ) {
    size = left.size;
    for (const { id, dependsOn } of left.values()) if (!dependsOn.some((other) => left.has(other))) left.delete(id);
  }
  // Each node that is left depends on another that is left, so a walk from any of them must meet itself.
  const path: string[] = [];
  for (let [id] = left.keys(); id !== undefined; id = left.get(id)?.dependsOn.find((other) => left.has(other))) {
    if (path.includes(id)) return [...path.slice(path.indexOf(id)), id].join(' -> ');
    path.push(id);
  }
  return undefined;
}

export function findRepeat(nodes: readonly Node[]): string | undefined {
  const seen = new Set<string>();
  return nodes.find(({ id }) => seen.size === seen.add(id).size)?.id;
}
