import json
import re

import pytest
import typer
from typer.testing import CliRunner

from reachbot import File
from reachbot._cli import importing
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
    tools.files["1/rex.png"] = File(name="rex.png", media_type="image/png", content=b"picture")
    await tools.call(upload, file="1/rex.png")

    assert business.seen[0].target == "/pets/7?tags%5B%5D=a&tags%5B%5D=b&fields=x%2Cy"
    assert business.seen[0].headers["X-Shop"] == "north"
    assert business.seen[1].json == {"name": "Rex", "pet-id": "chip", "young": [{"name": "Pup", "young": []}]}
    assert business.seen[2].form == {"file": ("rex.png", "image/png", "picture")}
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
        ("swagger: '1.2'", "not OpenAPI 3.0 or 3.1, nor Swagger 2.0"),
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


@pytest.mark.parametrize("kind", ["application/vnd.api+json", "application/merge-patch+json", "application/json"])
async def test_a_body_and_its_answer_keep_their_media_type(one_operation, business, kind):
    content = f"content: {{{kind}: {{schema: {{properties: {{name: {{type: string}}}}}}}}}}"
    tools = await one_operation(f"requestBody: {{{content}}}, responses: {{200: {{{content}}}}}")
    await tools.call("api.t", name="Rex")
    assert (business.seen[0].headers["Content-Type"], business.seen[0].headers["Accept"]) == (kind, kind)


@pytest.mark.parametrize(
    "owner",
    [
        "{type: string, nullable: true}",
        "{type: [string, 'null']}",
        "{anyOf: [type: string, type: 'null']}",
        "{$ref: '#/components/schemas/Name', nullable: true}",
        "{allOf: [$ref: '#/components/schemas/Name'], nullable: true}",
    ],
)
async def test_null_clears_a_nullable_field_and_no_other(one_operation, business, owner):
    schema = f"{{properties: {{owner: {owner}, title: {{type: string}}}}}}"
    body = f"requestBody: {{content: {{application/json: {{schema: {schema}}}}}}}"
    tools = await one_operation(body, "Name: {type: string, enum: [ann]}")
    for given in ({"owner": None, "title": None}, {"title": "x"}, {"owner": "ann"}):
        await tools.call("api.t", **given)
    assert [seen.json for seen in business.seen] == [{"owner": None}, {"title": "x"}, {"owner": "ann"}]


SWAGGER = """
swagger: 2.0
info: {title: Zoo}
host: zoo.example.com
basePath: /v2
schemes: [http, https]
securityDefinitions: {zooKey: {type: apiKey}}
parameters:
  Id: {name: id, in: path, required: true, type: integer, minimum: 0, exclusiveMinimum: true}
definitions:
  Pet: {required: [name], properties: {name: {type: string}, keeper: {type: string, x-nullable: true}}}
paths:
  /pets:
    get:
      operationId: listPets
      tags: [Pets]
      parameters:
        - {name: kind, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: ids, in: query, type: array, items: {type: integer}}
  /pets/{id}:
    parameters: [$ref: "#/parameters/Id"]
    put:
      operationId: updatePet
      tags: [Pets]
      consumes: [application/xml, application/hal+json]
      parameters: [{name: pet, in: body, schema: {$ref: "#/definitions/Pet"}}]
    patch:
      operationId: renamePet
      tags: [动物]
      parameters: [{name: name, in: formData, type: string, required: true}]
    post:
      operationId: addNote
      parameters: [{name: note, in: formData, type: file}]
"""


async def test_swagger_2_is_read(imported, business, tmp_path):
    (path := tmp_path / "zoo.yaml").write_text(SWAGGER, "utf-8")
    text = import_openapi(path, prefix=None, base_url=None)
    assert all(part in text for part in ("url: https://zoo.example.com/v2/pets", "with zooKey", "Pets (2), 动物 (1)"))
    tools = await imported(path)
    await tools.call("zoo.list_pets", kind=["cat", "dog"], ids="1,2")
    await tools.call("zoo.update_pet", id="7", name="Rex", keeper=None)
    await tools.call("zoo.rename_pet", id=7, name="Max")
    tools.files["1/note.txt"] = File(name="note.txt", media_type="text/plain", content=b"Bites")
    await tools.call("zoo.add_note", id=7, note="1/note.txt")

    listing, update, rename, note = business.seen
    assert listing.target == "/pets?kind=cat&kind=dog&ids=1%2C2"
    assert (update.headers["Content-Type"], update.json) == ("application/hal+json", {"name": "Rex", "keeper": None})
    assert (rename.target, rename.body) == ("/pets/7", b"name=Max")
    assert note.form == {"note": ("note.txt", "text/plain", "Bites")}
    assert (await tools.failure("zoo.rename_pet", id=0, name="Max"))[0] == "INVALID_ARGUMENTS"


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        ("--tag pets", ["list_pets", "update_pet"]),
        ("--tag 动物 --operation addNote", ["add_note", "rename_pet"]),
        ("--operation *_pet", ["rename_pet", "update_pet"]),
        ("--tag Pest", "no operation has the tag Pest; did you mean Pets?"),
    ],
)
def test_operations_are_chosen_by_tag_or_name(tmp_path, flags, outcome):
    (path := tmp_path / "zoo.yaml").write_text(SWAGGER, "utf-8")
    (app := typer.Typer()).add_typer(importing.app, name="import")
    result = CliRunner().invoke(app, ["import", "openapi", str(path), *flags.split()])
    assert (
        result.output.strip() if result.exit_code else sorted(re.findall(r"name: zoo\.(\w+)", result.output))
    ) == outcome
