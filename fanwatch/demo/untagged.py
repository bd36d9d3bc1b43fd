"""Sample runs with no workers to tag, or from a framework that tags none."""

from fanwatch.demo.jobs import Slice
from fanwatch.demo.recording import Recording
from fanwatch.demo.tagged import TIMEOUT


def record_single_agent(run: Recording) -> None:
    """The same task in one context, which looks at less of it."""
    job = run.job
    lead = run.agent(None, job.lead, 0)
    lead.attributes |= {
        "fanout.role": "lead",
        "fanout.task": job.task,
        "fanout.run.id": f"sample-{job.task}-{run.number}",
    }
    whole = Slice("", job.request.format(run.number), tuple(piece.id for piece in job.slices[:3]), job.conclusion)
    run.conclude(lead, whole, run.work(lead, whole, 0, job.tools))


def record_framework_run(run: Recording, *, loses_a_worker: bool) -> None:
    """Workers called as tools. An error in one is caught, and the lead answers as if nothing had happened."""
    job = run.job
    lead = run.agent(None, job.lead, 0)
    clock = run.call(
        lead, job.lead_model, 0, job.request.format(run.number), "I will ask a reader for each part.", 5000
    ).end
    dispatches, results = [], []
    for piece in job.slices:
        dispatch = run.tool(lead, "ask_reader", clock + run.random.uniform(0.05, 0.3), piece.objective)
        worker = run.agent(dispatch, job.worker, dispatch.start)
        worked_until = run.work(worker, piece, worker.start, job.tools)
        if loses_a_worker and piece is job.slices[2]:
            call = run.unanswered_call(worker, job.worker_model, worked_until, piece.objective, seconds=30)
            worker.end, worker.error, call.error = call.end, TIMEOUT, TIMEOUT
        else:
            run.conclude(worker, piece, worked_until)
            dispatch.attributes["gen_ai.tool.call.result"] = piece.result
            results.append(piece.result)
        dispatch.end = worker.end + 0.05
        dispatches.append(dispatch)
    found, answered_at = "\n".join(results), max(dispatch.end for dispatch in dispatches)
    lead.end = run.call(lead, job.lead_model, answered_at, found, f"{found}\n\n{job.conclusion}", 9000).end + 0.1
