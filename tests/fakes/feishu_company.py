"""Feishu with its contacts and its approval flows."""

import json

from aiohttp import web

from tests.fakes.feishu import TENANT, FakeFeishu, Refusal, _ok

_FIELD_SCOPES = {
    "contact:user.base:readonly": ("name",),
    "contact:user.email:readonly": ("email",),
    "contact:user.department:readonly": ("department_ids", "leader_user_id"),
    "contact:user.employee:readonly": ("status", "job_title"),
}
FORM = [
    {"id": "widget1", "type": "textarea", "name": "事由", "required": True},
    {"id": "widget2", "type": "amount", "name": "金额", "custom_id": "amount", "required": False},
]


class FakeFeishuCompany(FakeFeishu):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, per_second=None, **options)
        self.scopes |= {*_FIELD_SCOPES, "contact:contact.base:readonly", "contact:group:readonly", "approval:approval"}
        self.people, self.departments, self.groups = {}, {}, {}
        self.contact_range = None
        """The departments and people that the app may see. None is everyone."""
        self.flows, self.subscribed, self.instances = {"PAY": FORM}, set(), {}
        self.lose_answers = 0
        """How many of the next instances are opened without an answer."""
        contact, approval = "/open-apis/contact/v3", "/open-apis/approval/v4"
        self.app.add_routes(
            [
                web.get(f"{contact}/scopes", self._range),
                web.get(f"{contact}/users/find_by_department", self._direct_members),
                web.get(contact + "/users/{user}", self._user),
                web.get(contact + "/departments/{department}", self._department),
                web.get(contact + "/departments/{department}/children", self._children),
                web.get(f"{contact}/group/simplelist", self._user_groups),
                web.get(contact + "/group/{group}/member/simplelist", self._group_members),
                web.get(approval + "/approvals/{flow}", self._definition),
                web.post(approval + "/approvals/{flow}/subscribe", self._subscribe),
                web.post(f"{approval}/instances", self._open_instance),
                web.post(f"{approval}/instances/cancel", self._cancel_instance),
                web.get(approval + "/instances/{instance}", self._read_instance),
            ]
        )

    def add_department(self, name, parent="0", leader=""):
        key = f"od-{self.number()}"
        self.departments[key] = {"open_department_id": key, "name": name, "parent_department_id": parent}
        self.departments[key]["leader_user_id"] = leader
        return key

    def hire(self, name, department="0", **more):
        status = {"is_frozen": False, "is_resigned": False, "is_activated": True, "is_exited": False}
        user = {"open_id": self.account(name), "name": name.title(), "email": f"{name}@example.com", "status": status}
        self.people[user["open_id"]] = user | {"department_ids": [department]} | more
        return user["open_id"]

    async def dismiss(self, account):
        user = self.people.pop(account)
        event = {"object": user | {"department_ids": []}, "old_object": {"department_ids": user["department_ids"]}}
        await self.send_raw(json.dumps(self.envelope("contact.user.deleted_v3", event)).encode())

    async def settle(self, instance, status, *accounts, comment="", event=True):
        """With no accounts, the flow decides by itself."""
        instance["status"] = status
        automatic = [{"status": status, "type": "AUTO_PASS", "open_id": ""}]
        instance["task_list"] = [{"status": status, "type": "AND", "open_id": each} for each in accounts] or automatic
        kind = {"APPROVED": "PASS", "REJECTED": "REJECT"}.get(status, "CANCEL")
        instance["timeline"] += [{"type": kind, "open_id": each, "comment": comment} for each in accounts]
        if event:
            await self.announce(instance, status)

    async def announce(self, instance, status):
        if instance["approval_code"] in self.subscribed:
            body = {key: instance[key] for key in ("approval_code", "instance_code", "uuid")}
            body |= {"type": "approval_instance", "status": status, "app_id": self.app_id, "tenant_key": TENANT}
            envelope = {"uuid": str(self.number()), "token": self.verification_token, "type": "event_callback"}
            await self.send_raw(json.dumps(envelope | {"event": body}).encode())

    # Contacts

    def _shown(self, user):
        withheld = {name for scope, names in _FIELD_SCOPES.items() if scope not in self.scopes for name in names}
        return {name: value for name, value in user.items() if name not in withheld}

    def _require_in_range(self, request, key):
        self._authorize(request, "contact:contact.base:readonly")
        while self.contact_range is not None and key not in self.contact_range:
            if key not in self.departments:
                raise Refusal(40004, "no dept authority error", 403)
            key = self.departments[key]["parent_department_id"]

    def _page(self, request, items, name="items", most=50):
        size, start = int(request.query.get("page_size", 10)), int(request.query.get("page_token", 0))
        if size > most:
            raise Refusal(40011, "page size is more than 50 error")
        more = {"page_token": str(start + size)} if start + size < len(items) else {}
        return _ok(has_more=bool(more), **more, **({name: items[start : start + size]} if items else {}))

    async def _range(self, request):
        self._authorize(request, "contact:contact.base:readonly")
        departments, people = self.contact_range & self.departments.keys(), self.contact_range & self.people.keys()
        return _ok(has_more=False, department_ids=sorted(departments), user_ids=sorted(people))

    async def _direct_members(self, request):
        self._require_in_range(request, key := request.query["department_id"])
        return self._page(
            request, [self._shown(each) for each in self.people.values() if key in each["department_ids"]]
        )

    async def _user(self, request):
        self._authorize(request, "contact:contact.base:readonly")
        if not (user := self.people.get(request.match_info["user"])):
            raise Refusal(41050, "no user authority error")
        return _ok(user=self._shown(user))

    async def _department(self, request):
        self._require_in_range(request, key := request.match_info["department"])
        return _ok(department=self.departments[key])

    async def _children(self, request):
        self._require_in_range(request, key := request.match_info["department"])
        return self._page(request, [each for each in self.departments.values() if each["parent_department_id"] == key])

    async def _user_groups(self, request):
        self._authorize(request, "contact:group:readonly")
        groups = [{"id": f"g{number}", "name": name} for number, name in enumerate(self.groups)]
        return self._page(request, groups, "grouplist", 100)

    async def _group_members(self, request):
        self._authorize(request, "contact:group:readonly")
        members = list(self.groups.values())[int(request.match_info["group"][1:])]
        return self._page(request, [{"member_id": each, "member_type": "user"} for each in members], "memberlist", 100)

    # Approval

    def _flow(self, request, code):
        self._authorize(request, "approval:approval")
        if code not in self.flows:
            raise Refusal(1390002, "approval code not found")
        return self.flows[code]

    async def _definition(self, request):
        return _ok(status="ACTIVE", form=json.dumps(self._flow(request, request.match_info["flow"])))

    async def _subscribe(self, request):
        self._flow(request, code := request.match_info["flow"])
        if code in self.subscribed:
            raise Refusal(1390007, "subscription existed")
        self.subscribed.add(code)
        return _ok()

    async def _open_instance(self, request):
        body = await request.json()
        widgets = {each["id"]: each for each in self._flow(request, body["approval_code"])}
        form = {each["id"]: each for each in json.loads(body["form"])}
        wrong = any(key not in widgets or each["type"] != widgets[key]["type"] for key, each in form.items())
        if wrong or any(each["required"] and key not in form for key, each in widgets.items()):
            raise Refusal(1390001, "param is invalid")
        assert body["open_id"].startswith("ou_") and 0 < len(body["uuid"]) <= 64
        if (uuid := body["uuid"].lower()) in self.instances:
            raise Refusal(60012, "uuid conflict")
        values = {key: each["value"] for key, each in form.items()}
        started = {"uuid": uuid, "instance_code": f"I-{self.number()}", "status": "PENDING", "values": values}
        self.instances[uuid] = body | started | {"task_list": [], "timeline": [{"type": "START"}], "reverted": False}
        if self.lose_answers:
            self.lose_answers -= 1
            return self.hang_up(request)
        return _ok(instance_code=started["instance_code"])

    def _instance(self, request, key):
        self._authorize(request, "approval:approval")
        for each in self.instances.values():
            if key == each["instance_code"] or key.lower() == each["uuid"]:
                return each
        raise Refusal(1390003, "instance code not found")

    async def _read_instance(self, request):
        return _ok(**self._instance(request, request.match_info["instance"]))

    async def _cancel_instance(self, request):
        body = await request.json()
        instance = self._instance(request, body["instance_code"])
        asked = (body["instance_code"], body["user_id"], request.query["user_id_type"], instance["status"])
        if asked != (instance["instance_code"], instance["open_id"], "open_id", "PENDING"):
            raise Refusal(1390009, "no operation permission")
        instance["status"] = "CANCELED"
        return _ok()
