import type { Order } from '../server/orders';

const dollars = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });

export function OrderList({ orders }: { orders: Order[] }) {
  return (
    <ul className="orders">
      {orders.map(({ id, item, cents, status }) => (
        <li key={id}>
          <p>
            {item} <small>{id}</small>
          </p>
          <span className={`badge ${status}`}>{status}</span>
          {dollars.format(cents / 100)}
        </li>
      ))}
    </ul>
  );
}
