openapi: 3.0.3
info:
  title: Pets
  version: "1"
servers:
  - url: /{version}
    variables:
      version:
        default: v1
paths:
  /pets:
    get:
      operationId: pets.list
      summary: List the café's pets.
      parameters:
        - { name: q, in: query, schema: { type: string } }
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: ids, in: query, explode: false, schema: { type: array, items: { type: string } } }
        - { name: filter, in: query, style: deepObject, schema: { type: object } }
        - { name: q, in: header, schema: { type: string } }
        - { name: seen, in: cookie, schema: { type: string } }
        - { name: X-Api-Key, in: header, required: true, schema: { type: string } }
    post:
      operationId: pets list
      requestBody:
        $ref: "#/components/requestBodies/Pet"
  /pets/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    put:
      operationId: replacePet
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { type: object }
    patch:
      operationId: describePet
      requestBody:
        content:
          multipart/form-data:
            schema: { type: object }
    delete:
      summary: Remove a pet.
components:
  parameters:
    Id: { name: id, in: path, required: true, schema: { type: string } }
  requestBodies:
    Pet:
      required: true
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Pet"
  schemas:
    Pet:
      type: object
      required: [id, name]
      properties:
        id: { type: string, readOnly: true }
        name: { type: string, example: Rex }
        kilos: { type: number, minimum: 0, exclusiveMinimum: true, nullable: true }
        young:
          type: array
          items:
            $ref: "#/components/schemas/Pet"
