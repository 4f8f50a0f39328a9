"""An agent on `a2a-sdk` 1.x that serves versions 1.0 and 0.3, and does not tell callers apart.

It echoes a text as an artifact, but the task for "wait" reports that it is working until any caller
says "release", and that for "ask" needs another message. It never calls a push URL.
With the flag "--ammp" it is a2a_mentor.py instead.
"""

import sys

from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryPushNotificationConfigStore, InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

import a2a_mentor
from a2a_serving import PLACES, card, release, serve, work_until_released

IS_MENTOR = "--ammp" in sys.argv


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task, text = updater(context, event_queue), context.get_user_input()
        await task.start_work()
        if IS_MENTOR:
            outcome = a2a_mentor.perform(MessageToDict(context.message.parts[0]))
            await task.add_artifact([new_data_part(outcome)])
            await task.complete()
        elif text == "wait":
            await work_until_released(task.start_work)
            await task.complete()
        elif text == "ask":
            await task.requires_input()
        else:
            release(text)
            await task.add_artifact([new_text_part(f"echo: {text}")])
            await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


def agent_card(*skills: str) -> AgentCard:
    made = ParseDict(card(*skills), AgentCard())
    made.capabilities.extended_agent_card = True
    for version in ("1.0", "0.3"):
        for binding, url in PLACES.items():
            made.supported_interfaces.add(
                url=url, protocol_binding=binding, protocol_version=version
            )
    return made


if __name__ == "__main__":
    public = agent_card(*(a2a_mentor.SKILLS if IS_MENTOR else ["echo"]))
    handler = DefaultRequestHandler(
        Agent(),
        InMemoryTaskStore(),
        public,
        push_config_store=InMemoryPushNotificationConfigStore(),
        extended_agent_card=agent_card("echo", "extra"),
    )
    published = agent_card_to_dict(public) | ({"ammp": a2a_mentor.DECLARED} if IS_MENTOR else {})
    card_path = "/.well-known/agent.json" if IS_MENTOR else "/.well-known/agent-card.json"
    routes = [
        Route(card_path, lambda _: JSONResponse(published)),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
        Mount("/rest", routes=create_rest_routes(handler, enable_v0_3_compat=True)),
    ]
    serve(Starlette(routes=routes))
