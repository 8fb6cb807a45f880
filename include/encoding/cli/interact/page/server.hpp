#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Requests, and the two ways in which they fail.
inline constexpr std::string_view server_js = R"js(
export class Unreachable extends Error {
  constructor() {
    super('The server does not answer. Start it again; this page keeps your work.');
  }
}

// The server finds fault with a file or with the request, and says what it is.
export class Refusal extends Error {}

function unreachable() {
  throw new Unreachable();
}

// A POST if there is a body. Gives the answer's {headers, bytes}.
export async function request(path, body, headers = {}) {
  // Under the page's own policy, no-referrer, some browsers send the Origin "null", which is
  // refused.
  const post = {method: 'POST', body, referrerPolicy: 'same-origin',
                headers: {'Content-Type': 'application/octet-stream', ...headers}};
  const response = await fetch(path, body === undefined ? {} : post).catch(unreachable);
  const bytes = new Uint8Array(await response.arrayBuffer().catch(unreachable));
  if (response.ok) return {headers: response.headers, bytes};
  if (response.status === 503) unreachable();
  const message = new TextDecoder().decode(bytes) || `The server answers ${response.status}.`;
  throw response.status === 400 ? new Refusal(message) : new Error(message);
}

export async function requestJson(path, body, headers) {
  return JSON.parse(new TextDecoder().decode((await request(path, body, headers)).bytes));
}
)js";

}  // namespace encoding::detail::program::interact::page
