import type { Role } from 'perdure/client';
import type { ComponentProps, ReactNode } from 'react';
import { useRefusal } from '../data/caller';
import { Icon, type IconName } from './icon';

interface Props extends ComponentProps<'button'> {
  tone?: 'primary' | 'danger' | 'quiet';
  icon?: IconName;
  /** Below this role the button is disabled, and says why. */
  needs?: Role;
}

export function Button({ tone, icon, needs, disabled, title, children, ...rest }: Props): ReactNode {
  const refusal = useRefusal(needs);
  return (
    <button
      type="button"
      className={`button ${tone ?? ''}`}
      disabled={disabled || Boolean(refusal)}
      title={refusal ?? title}
      {...rest}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}
