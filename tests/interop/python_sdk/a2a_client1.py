"""A scripted client on `a2a-sdk` 1.x."""

from collections.abc import AsyncIterator
from uuid import uuid4

from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.utils.signing import create_signature_verifier
from google.protobuf.json_format import MessageToDict

from a2a_script import Object, http_client, main, published_key

verify = create_signature_verifier(published_key, ["ES256"])


class Session:
    client: Client
    config: ClientConfig

    async def connect(self, step: Object) -> types.AgentCard:
        http = http_client(step)
        card = await A2ACardResolver(http, step["url"]).get_agent_card(signature_verifier=verify)
        # Left to itself the SDK takes the newest version.
        for interface in list(card.supported_interfaces):
            if not interface.protocol_version.startswith(step["version"]):
                card.supported_interfaces.remove(interface)
        self.config = ClientConfig(httpx_client=http, supported_protocol_bindings=[step["binding"]])
        self.client = ClientFactory(self.config).create(card)
        return card

    async def perform(self, action: str, step: Object) -> AsyncIterator[object]:
        task, config = step.get("task"), step.get("config")
        match action:
            case "connect":
                yield MessageToDict(await self.connect(step))
            case "send" | "stream":
                self.config.streaming = action == "stream"
                message = types.Message(
                    message_id=str(uuid4()),
                    role=types.Role.ROLE_USER,
                    task_id=task,
                    context_id=step.get("context"),
                    parts=[types.Part(text=step["text"])],
                )
                request = types.SendMessageRequest(message=message)
                request.configuration.return_immediately = step.get("at_once", False)
                if "url" in step:
                    request.configuration.task_push_notification_config.url = step["url"]
                async for event in self.client.send_message(request):
                    yield MessageToDict(event)
            case "subscribe":
                self.config.streaming = True
                async for event in self.client.subscribe(types.SubscribeToTaskRequest(id=task)):
                    yield MessageToDict(event)
            case "get":
                yield MessageToDict(await self.client.get_task(types.GetTaskRequest(id=task)))
            case "cancel":
                yield MessageToDict(await self.client.cancel_task(types.CancelTaskRequest(id=task)))
            case "list":
                yield MessageToDict(await self.client.list_tasks(types.ListTasksRequest()))
            case "create_push":
                made = types.TaskPushNotificationConfig(task_id=task, id=config, url=step["url"])
                yield MessageToDict(await self.client.create_task_push_notification_config(made))
            case "get_push":
                one = types.GetTaskPushNotificationConfigRequest(task_id=task, id=config)
                yield MessageToDict(await self.client.get_task_push_notification_config(one))
            case "list_push":
                every = types.ListTaskPushNotificationConfigsRequest(task_id=task)
                yield MessageToDict(await self.client.list_task_push_notification_configs(every))
            case "delete_push":
                gone = types.DeleteTaskPushNotificationConfigRequest(task_id=task, id=config)
                await self.client.delete_task_push_notification_config(gone)
            case "extended_card":
                card = await self.client.get_extended_agent_card(
                    types.GetExtendedAgentCardRequest(), signature_verifier=verify
                )
                yield MessageToDict(card)
            case _:
                raise NotImplementedError(action)


if __name__ == "__main__":
    main(Session().perform)
