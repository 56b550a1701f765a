// Opens a model in the browser's ONNX runtime while a site is built. First, the parts of a browser that V8 lacks.
globalThis.window = globalThis.self = globalThis;
globalThis.location = { origin: "null" };
globalThis.navigator = { hardwareConcurrency: 1 };
globalThis.performance = { timeOrigin: 0, now: Date.now };
// The engine has no thread on which to compile in the background.
WebAssembly.instantiate = async (bytes, imports) => {
  const module = new WebAssembly.Module(bytes);
  return { module, instance: new WebAssembly.Instance(module, imports) };
};
const loader = async () => ({ default: ortWasmThreaded });

async function opens(graph, binary) {
  ort.env.wasm.wasmBinary = Uint8Array.fromBase64(binary);
  ort.env.wasm.wasmPaths = { mjs: "loader" };
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "fatal";
  try {
    await ort.InferenceSession.create(Uint8Array.fromBase64(graph), { logSeverityLevel: 4 });
    return true;
  } catch (error) {
    // Any other failure is the runtime's own, and not the graph's.
    if (String(error).includes("Can't create a session")) return false;
    throw error;
  }
}
