import json

import pytest

from reachbot._connectors.openapi import import_openapi

SHOP = """\ufeff
openapi: 3.0.3
info: {title: Pet Shop}
servers: [{url: "https://{host}/v1/", variables: {host: {default: shop.example.com}}}]
paths:
  /pets/{pet-id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getPetByID
      summary: Look up a pet
      description: Costs ${PRICE} a call.
      parameters:
        - {name: "tags[]", in: query, schema: {type: array, items: {type: string}}}
        - {name: fields, in: query, explode: false, schema: {type: array}}
        - {name: X-Shop, in: header, required: true, schema: {type: string, pattern: '\\p{L}+'}}
        - {name: since, in: query, schema: {type: string, format: date, example: 2026-01-31}}
    patch:
      requestBody:
        content:
          application/merge-patch+json; charset=utf-8: {schema: {$ref: "parts/pet.yaml#/Pet"}}
    delete: {deprecated: true}
  /photos:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data: {schema: {properties: {file: {type: string, format: binary}}}}
    put:
      requestBody: {content: {image/png: {}}}
components:
  securitySchemes: {shopKey: {type: apiKey, in: header, name: X-Key}}
  parameters:
    Id: {name: pet-id, in: path, required: true, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
"""
PET = """
Named: {required: [name, id], properties: {name: {type: string}, id: {type: integer, readOnly: true}}}
Pet:
  allOf:
    - $ref: "#/Named"
    - properties:
        pet-id: {type: string, nullable: true}
        sold: {type: boolean, default: false}
        young: {type: array, items: {$ref: "#/Pet"}}
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/pet.yaml").write_text(PET)
    (tmp_path / "shop.yaml").write_text(SHOP, "utf-8")
    return tmp_path / "shop.yaml"


@pytest.fixture
def imported(declare, business, tmp_path):
    def imported(path, prefix=None):
        business.on("*", {})
        (tmp_path / "tools.yaml").write_text(import_openapi(path, prefix=prefix, base_url=business.url), "utf-8")
        return declare("tools: tools.yaml")

    return imported


async def test_imported_tools_load_as_they_are_and_make_the_right_requests(imported, shop, business):
    tools = await imported(shop)
    get, patch, upload = "pet_shop.get_pet_by_id", "pet_shop.patch_pets_pet_id", "pet_shop.upload"
    assert {name: tools[name].action for name in tools.names} == {get: "query", patch: "update", upload: "create"}
    assert tools[get].description == "Look up a pet. Costs ${PRICE} a call."

    await tools.call(get, pet_id=7, tags=["a", "b"], fields="x,y", X_Shop="north")
    await tools.call(patch, pet_id=7, name="Rex", pet_id_2="chip", young=[{"name": "Pup", "young": []}])
    await tools.call(upload, file="text")

    assert business.seen[0].target == "/pets/7?tags%5B%5D=a&tags%5B%5D=b&fields=x%2Cy"
    assert business.seen[0].headers["X-Shop"] == "north"
    assert business.seen[1].json == {"name": "Rex", "pet-id": "chip", "young": [{"name": "Pup", "young": []}]}
    assert business.seen[2].form == {"file": ("file.txt", "text/plain", "text")}
    assert (await tools.failure(get, pet_id=0, X_Shop="north"))[0] == "INVALID_ARGUMENTS"
    assert (await tools.failure(patch, pet_id=7, name="Rex", young=[{"name": "Pup", "young": [{}]}]))[
        0
    ] == "INVALID_ARGUMENTS"


def test_comments_say_what_was_left_out_and_what_to_add(shop):
    text = import_openapi(shop, prefix="pets", base_url=None)
    assert "url: https://shop.example.com/v1/pets/{pet_id}" in text
    assert "# Left out DELETE /pets/{pet-id}: it is deprecated." in text
    assert "# Left out PUT /photos: its body is not JSON" in text
    assert "# The API signs in with shopKey" in text


async def test_openapi_31_in_json_with_a_list_for_a_body_and_twin_names(imported, business, tmp_path):
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Ids", "description": "订单号"}}}}
    operation = {"post": {"operationId": "close", "requestBody": body}}
    schemas = {"Ids": {"type": "array", "items": {"type": ["integer", "null"], "exclusiveMinimum": 0}}}
    document = {"openapi": "3.1.0", "paths": {"/a": operation, "/b": operation}, "components": {"schemas": schemas}}
    (tmp_path / "api.json").write_text(json.dumps(document))
    tools = await imported(tmp_path / "api.json", "erp")

    await tools.call("erp.close_2", body=[1, None])
    assert (business.seen[0].target, business.seen[0].json) == ("/b", [1, None])
    assert tools["erp.close"].properties["body"]["description"] == "订单号"


@pytest.fixture
def one_operation(imported, tmp_path):
    def one_operation(keys, schemas=""):
        paths = f"paths: {{/a: {{post: {{operationId: t, {keys}}}}}}}"
        (tmp_path / "api.yaml").write_text(f"openapi: 3.1.0\n{paths}\ncomponents: {{schemas: {{{schemas}}}}}")
        return imported(tmp_path / "api.yaml")

    return one_operation


@pytest.mark.parametrize(
    ("parameter", "given", "query"),
    [
        ("schema: {type: integer, default: '10'}", {}, ""),
        ("schema: {type: string, enum: [new], default: ''}", {}, ""),
        ("schema: {type: integer, default: 10}", {}, "?q=10"),
        ("schema: {anyOf: [type: integer, type: 'null']}", {"q": "5"}, "?q=5"),
        ("schema: {type: [string, 'null']}", {"q": 5}, "?q=5"),
        ("schema: {type: array, nullable: true}, explode: false", {"q": "a,b"}, "?q=a%2Cb"),
        ("schema: {enum: [=, <]}", {"q": "="}, "?q=%3D"),
        ("content: {application/json: {schema: {type: object}}}", {"q": "{}"}, "?q=%7B%7D"),
        ("schema: {$ref: '#/components/schemas/Paging'}, required: true", {"size": 5}, "?size=5"),
        ("schema: {$ref: '#/components/schemas/Paging'}, style: deepObject", {"q": {"size": 5}}, "?q%5Bsize%5D=5"),
    ],
)
async def test_query_parameters_as_generators_write_them(one_operation, business, parameter, given, query):
    paging = "Paging: {properties: {page: {type: integer}, size: {type: integer}}}"
    tools = await one_operation(f"parameters: [{{name: q, in: query, {parameter}}}]", paging)
    await tools.call("api.t", **given)
    assert business.seen[0].target == f"/a{query}"


@pytest.mark.parametrize(
    "content",
    [
        "'*/*': {schema: {$ref: '#/components/schemas/Pet'}}",
        "application/json: {schema: {anyOf: [$ref: '#/components/schemas/Pet', type: 'null']}}",
    ],
)
async def test_bodies_as_generators_write_them(one_operation, business, content):
    tools = await one_operation(f"requestBody: {{content: {{{content}}}}}", "Pet: {properties: {name: {type: string}}}")
    await tools.call("api.t", name="Rex")
    assert business.seen[0].json == {"name": "Rex"}


def with_parameter(reference):
    paths = {"/a": {"get": {"parameters": [{"$ref": reference}]}}}
    return json.dumps({"openapi": "3.1.0", "servers": [{"url": "https://example.com"}], "paths": paths})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("swagger: '2.0'", "not OpenAPI 3.0 or 3.1; convert it"),
        ("", "not OpenAPI"),
        ("openapi: [", "cannot be read"),
        ("openapi: 3.0.0\npaths: [a]", "does not have OpenAPI's structure"),
        ("openapi: 3.0.0\npaths: {}", "no operation"),
        ("openapi: 3.0.0\nservers: [url: /v1]\npaths: {/a: {get: {}}}", "--base-url"),
        (with_parameter("http://127.0.0.1:9/p.yaml"), "is not fetched"),
        (with_parameter("#/nowhere"), "leads nowhere"),
        (with_parameter("missing.yaml"), "missing.yaml cannot be read"),
        (with_parameter("#/paths/~1a/get/parameters/0"), "leads back to itself"),
    ],
)
def test_a_file_that_cannot_be_imported_says_why(tmp_path, text, message):
    (tmp_path / "api.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        import_openapi(tmp_path / "api.yaml", prefix=None, base_url=None)
