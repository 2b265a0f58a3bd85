// Stands in for the shop's database.
import { load, save } from './storage.js';

export interface Order {
  id: string;
  item: string;
  cents: number;
  status: 'preparing' | 'delivered' | 'cancelled' | 'refunded';
}

export type Orders = ReturnType<typeof ordersOf>;

const all = load<Record<string, Order[]>>('orders', {
  'Customer A': [
    { id: 'A-1003', item: 'Desk lamp', cents: 4900, status: 'preparing' },
    { id: 'A-1002', item: 'Pour-over kettle', cents: 6400, status: 'delivered' },
    { id: 'A-1001', item: 'Linen apron', cents: 2800, status: 'delivered' },
  ],
  'Customer B': [
    { id: 'B-2003', item: 'Wool blanket', cents: 8900, status: 'preparing' },
    { id: 'B-2002', item: 'Stoneware teapot', cents: 3600, status: 'delivered' },
    { id: 'B-2001', item: 'Oak tray', cents: 2400, status: 'delivered' },
  ],
});

/** One customer's orders, and no way to reach another's. */
export function ordersOf(customer = '') {
  const own = all[customer] ?? [];
  return {
    list: () => own,
    /** Doing it twice is the same as doing it once, so a call that a crash cut short can run again. */
    move(id: string, from: Order['status'], to: Order['status']): Order {
      const order = own.find((each) => each.id === id);
      if (!order) throw new Error(`You have no order ${id}.`);
      if (order.status !== from && order.status !== to)
        throw new Error(`Order ${id} is ${order.status}, so it cannot be ${to}.`);
      order.status = to;
      save('orders', all);
      return order;
    },
  };
}
