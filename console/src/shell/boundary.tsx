import { Component, type ReactNode } from 'react';
import { messageOf } from '../data/format';
import { Button } from '../ui/button';
import { Empty } from '../ui/states';

/** Keeps a view that throws from taking the navigation with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon="alert" title="This view failed">
        <p role="alert">{messageOf(this.state.error)}</p>
        <Button onClick={() => location.reload()}>Reload</Button>
      </Empty>
    );
  }
}
