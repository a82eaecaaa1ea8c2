// Stands before Temporal's development server, which checks no API key. It prints each call's headers as a line of
// JSON, and passes a call on only if it bears the key that KEY_FILE holds at that moment.

const fs = require("node:fs");
const http2 = require("node:http2");

const [port, temporal, certFile, privateKeyFile, keyFile] = process.argv.slice(2);
const [PERMISSION_DENIED, UNAUTHENTICATED] = [7, 16];
const onward = http2.connect(`http://${temporal}`);
const server = http2.createSecureServer({ cert: fs.readFileSync(certFile), key: fs.readFileSync(privateKeyFile) });

server.on("stream", (call, headers) => {
  console.log(JSON.stringify(headers));
  call.on("error", () => {});
  if (headers.authorization !== `Bearer ${fs.readFileSync(keyFile, "utf8")}`) {
    const status = headers.authorization ? PERMISSION_DENIED : UNAUTHENTICATED;
    const refusal = { "content-type": "application/grpc", "grpc-status": status, "grpc-message": "Request unauthorized." };
    return call.resume().on("end", () => call.destroyed || call.respond(refusal, { endStream: true }));
  }
  const passed = call.pipe(onward.request({ ...headers, ":scheme": "http" }));
  let trailers = {};
  passed.on("error", () => call.destroy());
  passed.on("trailers", (given) => (trailers = given));
  passed.on("response", (answer) => {
    if (call.destroyed) return;
    if ("grpc-status" in answer) return call.respond(answer, { endStream: true });
    call.respond(answer, { waitForTrailers: true });
    passed.pipe(call);
  });
  call.on("wantTrailers", () => call.sendTrailers(trailers));
  call.on("close", () => passed.close(http2.constants.NGHTTP2_CANCEL));
});
server.listen(port, "127.0.0.1", () => console.log("{}"));
