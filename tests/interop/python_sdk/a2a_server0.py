"""The echoing agent of a2a_server1.py on `a2a-sdk` 0.3, which knows only that version."""

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryPushNotificationConfigStore, InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TextPart
from a2a.utils import new_task

from a2a_serving import PLACES, card, release, serve, work_until_released


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        task, text = updater(context, event_queue), context.get_user_input()
        await task.start_work()
        if text == "wait":
            await work_until_released(task.start_work)
            await task.complete()
        elif text == "ask":
            await task.requires_input(final=True)
        else:
            release(text)
            await task.add_artifact([Part(TextPart(text=f"echo: {text}"))])
            await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


def agent_card(*skills: str) -> AgentCard:
    own = {
        "url": PLACES["JSONRPC"],
        "additionalInterfaces": [{"transport": name, "url": url} for name, url in PLACES.items()],
        "supportsAuthenticatedExtendedCard": True,
    }
    return AgentCard.model_validate(card(*skills) | own)


if __name__ == "__main__":
    handler = DefaultRequestHandler(
        Agent(), InMemoryTaskStore(), push_config_store=InMemoryPushNotificationConfigStore()
    )
    public, extended = agent_card("echo"), agent_card("echo", "extra")
    app = A2AStarletteApplication(public, handler, extended).build(rpc_url="/rpc")
    app.mount("/rest", A2ARESTFastAPIApplication(public, handler, extended).build())
    serve(app)
