// node export_spans.mjs http|proto|grpc URL: sends a lead and a worker with the JavaScript SDK's own exporter.
import { context, trace } from "@opentelemetry/api";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const [protocol, url] = process.argv.slice(2);
const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${protocol}`);
const exporter = new OTLPTraceExporter({ url, compression: "gzip" });
const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
const tracer = provider.getTracer("test");

const lead = tracer.startSpan("lead");
const attributes = { tokens: 1000, ratio: 0.5, tags: ["a"], cut: "cut 😀".slice(0, 5) };
const worker = tracer.startSpan("worker", { attributes }, trace.setSpan(context.active(), lead));
worker.setStatus({ code: 2, message: "boom" });
worker.end();
lead.end();
await provider.forceFlush();
await provider.shutdown();
