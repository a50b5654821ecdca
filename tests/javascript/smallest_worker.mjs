// The least that a worker must do: greet, say hello, and answer `Describe`.

function send(message) {
  const header = Buffer.from(JSON.stringify(message));
  const lengths = Buffer.alloc(16);
  lengths.writeBigUInt64BE(BigInt(header.length));
  process.stdout.write(Buffer.concat([lengths, header]));
}

process.stdout.write(Buffer.of(2));
send({ type: "Hello", protocol: 1, language: "Tiny", libraries: {}, takes: [] });

process.stdin.on("data", (data) => {
  const { type, setup } = JSON.parse(data.subarray(16, 16 + Number(data.readBigUInt64BE())));
  const only = { name: "only", file: null, line: null, users: false, subgraph: null, tools: {} };
  const shape = { nodes: { only }, edges: [], channels: [] };
  const value = { langgraph: "0", shape, input_schema: null, context_schema: null, files: [setup.root] };
  send({ type: "Result", to: type, value });
});
