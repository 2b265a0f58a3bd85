openapi: 3.1.0
info: { title: Shop, version: "1" }
paths:
  /orders/{id}:
    get:
      operationId: getOrder
      parameters: [{ name: id, in: path, required: true, schema: { type: integer } }]
  /orders/{order}/refunds:
    post:
      operationId: refund
      parameters: [{ name: order, in: path, required: true, schema: { type: integer } }]
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Refund" }
components:
  schemas:
    Refund:
      type: object
      properties:
        amount: {}
        size: {}
        lines: { type: array, items: { type: object, properties: { cents: {} } } }
