// The programs of apps.py for the Vercel AI SDK. It writes one OTLP request to standard output.
import { createOpenAI } from "@ai-sdk/openai";
import { SpanKind, trace } from "@opentelemetry/api";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";

const { app, content, LEAD, RESEARCHER, EDITOR, QUESTION, TASKS, TOPICS, NO_ANSWER, PATIENCE_SECONDS } = JSON.parse(
  process.env.SCRIPT,
);
const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "office-move" }),
  spanProcessors: [new SimpleSpanProcessor(exporter)],
});
provider.register();
if (ai.registerTelemetry) ai.registerTelemetry(new (await import("@ai-sdk/otel")).OpenTelemetry());
const openai = createOpenAI();

function telemetry(functionId) {
  const options = { isEnabled: true, functionId, recordInputs: content, recordOutputs: content };
  return { [ai.registerTelemetry ? "telemetry" : "experimental_telemetry"]: options };
}

async function run(name, system, prompt, tools, { stream, ...more } = {}) {
  const model = openai.chat("gpt-4o-mini");
  const options = { model, system, prompt, tools, stopWhen: ai.stepCountIs(8), ...telemetry(name), ...more };
  return (stream ? ai.streamText(options) : await ai.generateText(options)).text;
}

function tool(description, execute, options) {
  const inputSchema = z.object({ text: z.string() });
  return ai.tool({ description, inputSchema, execute: ({ text }) => execute(text), ...options });
}

function within(name, options, work) {
  return trace.getTracer("office-app").startActiveSpan(name, options, (span) => work().finally(() => span.end()));
}

const survey = (read) => ({ lookup: tool("Read the survey of the building.", read) });
const lookup = survey(async (topic) => {
  if (!TASKS[topic]) throw new Error(`The survey has no page on ${topic}.`);
  return `The survey has two pages on ${topic}.`;
});
const research = (answer) => ({ research: tool("Give one question to a researcher.", answer) });
const researcher = (task, options, tools = lookup) => run("researcher", RESEARCHER, task, tools, options);
const guarded = (task, options) => researcher(task, options).catch(() => NO_ANSWER);
const lead = (tools, options) => run("lead", LEAD, QUESTION, tools, options);
const job = (work) => within("nightly review", {}, work);
const request = (work) =>
  within("POST /reviews", { kind: SpanKind.SERVER, attributes: { "http.request.method": "POST" } }, work);
const gather = () => Promise.all(TOPICS.map((topic) => guarded(TASKS[topic])));
const delegate = () => lead(research(researcher));

function reshaping(reshape) {
  return lead(research(async (task) => (task === TASKS.transit ? reshape(await guarded(task)) : guarded(task))));
}

async function impatient(cancel) {
  const started = [];
  await lead(
    research((task) => {
      const abortSignal = cancel ? AbortSignal.timeout(PATIENCE_SECONDS * 1000) : undefined;
      started.push(guarded(task, { abortSignal }));
      return cancel ? started.at(-1) : Promise.race([started.at(-1), sleep(PATIENCE_SECONDS * 1000, NO_ANSWER)]);
    }),
  );
  await Promise.all(started);
}

const apps = {
  delegate,
  crashing: () => delegate().catch(() => {}),
  nested: () => lead(research((task) => researcher(task, {}, { ...lookup, ...research(researcher) }))),
  streamed: () => lead(research((task) => researcher(task, { stream: true })), { stream: true }),
  in_request: () => request(delegate),
  single_in_request: () => request(() => lead(lookup)),
  then_titled: () => request(async () => run("editor", EDITOR, await delegate())),
  flaky_tool: delegate,
  retry_in_code: () => lead(research((task) => researcher(task).catch(() => researcher(task)))),
  pipeline: () =>
    job(async () => {
      let notes = "";
      for (const topic of TOPICS) notes = await researcher(`${TASKS[topic]} ${notes}`);
    }),
  gather_only: () => job(gather),
  gather_then_write: () => job(async () => run("writer", LEAD, [QUESTION, ...(await gather())].join("\n"))),
  "truncated-one": () => reshaping((result) => `${result.slice(0, 18)}...`),
  "filed-one": () => reshaping(() => "Saved as notes/2.md"),
  "parsed-one": () => reshaping((result) => `rating ${JSON.parse(result).score} of 5`),
  "edited-one": () => reshaping((result) => run("editor", EDITOR, result)),
  abandoned: () => impatient(true),
  unawaited: () => impatient(false),
  paused: () => lead({ ...research(researcher), sign: tool("Sign the lease.", () => "Signed.", { needsApproval: true }) }),
};
await apps[app]();
await provider.forceFlush();
process.stdout.write(ProtobufTraceSerializer.serializeRequest(exporter.getFinishedSpans()));
