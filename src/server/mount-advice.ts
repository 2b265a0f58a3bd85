const MOUNT = /^(.*?)\/(?:v1\/|a2a\/|(?:openapi\.json|mcp|healthz|readyz)$)/;

/** What to tell a caller whose path has no route. The usual cause in a mounted app is a base path that differs from the mount's. */
export function whereToLook(path: string, basePath: string): string {
  const mount = MOUNT.exec(path)?.[1];
  const see = `See ${basePath}/openapi.json.`;
  if (!mount || `${path}/`.startsWith(`${basePath || '/v1'}/`)) return see;
  return `${see} If the app is mounted on ${mount}, give it that as its "basePath".`;
}
