// The OpenAPI document as a page.
import { call } from "./api.js";
import { $, element } from "./dom.js";

function parameter({ name, schema, required }) {
  const note = required ? "required" : "default" in schema ? `default ${JSON.stringify(schema.default)}` : "optional";
  const kind = schema.enum?.join(", ") ?? schema.type ?? "string";
  return [element("dt", {}, name), element("dd", {}, `${kind} (${note})`)];
}

for (const [path, methods] of Object.entries((await call("/openapi.json")).paths)) {
  for (const [method, route] of Object.entries(methods)) {
    const title = element("h2", {}, element("code", {}, `${method.toUpperCase()} ${path}`));
    const parameters = element("dl", {}, ...(route.parameters ?? []).flatMap(parameter));
    $("routes").append(element("article", {}, title, element("p", {}, route.description), parameters));
  }
}
