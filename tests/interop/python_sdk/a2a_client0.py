"""A scripted client on `a2a-sdk` 0.3, which cannot list anything or delete a push configuration."""

from collections.abc import AsyncIterator
from uuid import uuid4

from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.utils.signing import create_signature_verifier
from pydantic import BaseModel

from a2a_script import Object, http_client, main, published_key

verify = create_signature_verifier(published_key, ["ES256"])


class Session:
    client: Client
    config: ClientConfig

    async def connect(self, step: Object) -> types.AgentCard:
        http = http_client(step)
        card = await A2ACardResolver(http, step["url"]).get_agent_card(signature_verifier=verify)
        self.config = ClientConfig(httpx_client=http, supported_transports=[step["binding"]])
        self.client = ClientFactory(self.config).create(card)
        return card

    async def perform(self, action: str, step: Object) -> AsyncIterator[object]:
        task, config = step.get("task", ""), step.get("config")
        push = types.PushNotificationConfig(id=config, url=step.get("url", ""))
        match action:
            case "connect":
                yield wire(await self.connect(step))
            case "send" | "stream":
                self.config.streaming = action == "stream"
                self.config.polling = step.get("at_once", False)
                self.config.push_notification_configs = [push] if push.url else []
                message = types.Message(
                    message_id=str(uuid4()),
                    role=types.Role.user,
                    task_id=task or None,
                    context_id=step.get("context"),
                    parts=[types.Part(types.TextPart(text=step["text"]))],
                )
                async for event in self.client.send_message(message):
                    yield wire(event if isinstance(event, types.Message) else event[1] or event[0])
            case "subscribe":
                self.config.streaming = True
                async for whole, update in self.client.resubscribe(types.TaskIdParams(id=task)):
                    yield wire(update or whole)
            case "get":
                yield wire(await self.client.get_task(types.TaskQueryParams(id=task)))
            case "cancel":
                yield wire(await self.client.cancel_task(types.TaskIdParams(id=task)))
            case "create_push":
                made = types.TaskPushNotificationConfig(task_id=task, push_notification_config=push)
                yield wire(await self.client.set_task_callback(made))
            case "get_push":
                one = types.GetTaskPushNotificationConfigParams(
                    id=task, push_notification_config_id=config
                )
                yield wire(await self.client.get_task_callback(one))
            case "extended_card":
                yield wire(await self.client.get_card(signature_verifier=verify))
            case _:
                raise NotImplementedError(action)


def wire(model: BaseModel) -> Object:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


if __name__ == "__main__":
    main(Session().perform)
