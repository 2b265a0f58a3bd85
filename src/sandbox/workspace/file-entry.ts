export interface FileEntry {
  /** Bytes of a name that are not UTF-8 are shown as U+FFFD. A copy has the real name. */
  path: string;
  kind: 'file' | 'folder' | 'link';
  mode?: number;
  size?: number;
  target?: string;
}

export type TimedEntry = FileEntry & { modifiedMs?: number };
