stubs:
  - tool: refund
    result: The order is refunded.
