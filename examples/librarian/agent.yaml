# yaml-language-server: $schema=../../agent.schema.json
# PERDURE_MODEL=openai/gpt-5-mini perdure run examples/librarian/agent.yaml 'How long may I keep a map?'
name: librarian
model: ${PERDURE_MODEL}
instructions: Answer from the files, and name the file. List the folder "." first.
limits: { steps: 10 }
mcp:
  files:
    command: mcp-server-filesystem # npm install @modelcontextprotocol/server-filesystem
    args: [./docs]
    trusted: true
    tools: [list_directory, read_text_file]
