// Requests to the server. Their addresses are relative, so each carries the page's token.

const tabs = new BroadcastChannel(location.pathname);
let writing = Promise.resolve();

export async function request(path, options = {}) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    const loss = options.method ? "This change was not saved; all earlier ones were. " : "";
    throw new Error(`The server does not answer. ${loss}Run dpg review again.`);
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

/** Saves a change. Changes are sent one by one, so that they arrive in the order of the keys. */
export function post(path, fields) {
  const headers = { "Content-Type": "application/json" };
  const saved = writing.then(async () => {
    const response = await request(path, { method: "POST", headers, body: JSON.stringify(fields) });
    tabs.postMessage(path);
    return response.json();
  });
  writing = saved.catch(() => {});
  return saved;
}

/** Calls `listener` with the path of each change that another tab saves. */
export function onChangeElsewhere(listener, signal) {
  tabs.addEventListener("message", (event) => listener(event.data), { signal });
}
