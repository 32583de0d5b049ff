// Loads a trace into Perfetto's engine, and prints how many slices it has and how many errors it counted.
// Usage: node perfetto.js ENGINE_FOLDER TRACE
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [engine, trace] = process.argv.slice(2);
const QUERY = `select '{"slices":' || (select count(*) from slice) || ',"errors":'
  || (select count(*) from stats where value > 0 and severity != 'info') || '}' as findings`;

// Just enough of Protocol Buffers to write three of the engine's `TraceProcessorRpc` requests.
const varint = (number) => (number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))]);
const field = (number, bytes) => Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
const request = (method, ...fields) => field(1, Buffer.concat([Buffer.from([2 * 8, method]), ...fields]));
const append = request(1, field(101, fs.readFileSync(trace)));
const finalize = request(2);
const query = request(3, field(103, field(1, Buffer.from(QUERY))));

// The bundle expects to be a web worker that fetches its WebAssembly.
class XMLHttpRequest {
  open(_, file) {
    this.response = fs.readFileSync(path.join(engine, file));
  }
  send() {}
}
const location = { href: "" };
const self = { location };
const globals = { self, location, XMLHttpRequest, WorkerGlobalScope: class {} };
const builtins = { console: { ...console, warn() {} }, performance, setTimeout, crypto, TextDecoder, Uint8Array };
vm.runInNewContext(fs.readFileSync(path.join(engine, "engine_bundle.js"), "utf8"), { ...globals, ...builtins });

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  self.onmessage({ data: port });
  [append, finalize, query].forEach((data) => port.onmessage({ data }));
  console.log(Buffer.concat(replies).toString("latin1").match(/\{"slices":\d+,"errors":\d+\}/)[0]);
});
