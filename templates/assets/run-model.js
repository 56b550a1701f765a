// Runs the site's ONNX model. The wasm binary and its loader arrive inside a script, so this works from file://.
window.startModel = async (model) => {
  "use strict";
  const bytes = (text) => Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const { gzippedBinary, loader } = window.onnxRuntimeWasm;
  const inflated = new Blob([bytes(gzippedBinary)]).stream().pipeThrough(new DecompressionStream("gzip"));
  ort.env.wasm.wasmBinary = await new Response(inflated).arrayBuffer();
  ort.env.wasm.wasmPaths = { mjs: URL.createObjectURL(new Blob([loader], { type: "text/javascript" })) };
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "error";
  const session = await ort.InferenceSession.create(bytes(model.graph), { logSeverityLevel: 3 });

  // BigInt refuses a fraction or NaN, as a model that takes whole numbers does.
  const converters = { string: String, int64: BigInt, int32: (value) => Number(BigInt(value)), bool: (value) => Number(BigInt(value)) };
  function tensor({ sources, dtype, flat }, row) {
    const cell = ({ column, values, blank }) => (Number.isNaN(row[column]) ? (blank ?? NaN) : (values?.[row[column]] ?? row[column]));
    const cells = sources.map((source) => (converters[dtype] ?? Number)(cell(source)));
    return new ort.Tensor(dtype, cells, flat ? [1] : [1, cells.length]);
  }

  // `row` holds a number for each input: a category's position, or NaN where the value is missing.
  return async (row) => {
    const refused = model.refused.some((values, column) => values.includes(Number.isNaN(row[column]) ? null : row[column]));
    if (refused || row.some((value) => Math.abs(Math.fround(value)) === Infinity)) throw new RangeError("The model does not accept these inputs.");
    const outputs = await session.run(Object.fromEntries(model.feeds.map((feed) => [feed.name, tensor(feed, row)])), [model.output]);
    const risk = model.positive.reduce((sum, column) => sum + outputs[model.output].data.at(column), 0);
    if (!Number.isFinite(risk)) throw new RangeError("The model gives no number for these inputs.");
    return risk;
  };
};
