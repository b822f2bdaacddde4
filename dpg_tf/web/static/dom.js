// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

/** An element, such as el("td.number", {title: "Frames"}, 12). Children may be lists or null. */
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  return fill(Object.assign(element, properties), ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export function button(label, action, key = null) {
  const keycap = key && el("kbd", { ariaHidden: "true" }, key);
  return el("button", { type: "button", onclick: () => action() }, label, keycap);
}

export function select(options, value, onChoose) {
  const entries = options.map(([key, label]) => el("option", { value: key }, label));
  const element = el("select", { onchange: () => onChoose(element.value) }, entries);
  return Object.assign(element, { value });
}

let fading;

/** Says what just happened. */
export function tell(text, isError = false) {
  const message = fill(document.getElementById("message"), text);
  message.className = isError ? "shown error" : "shown";
  clearTimeout(fading);
  fading = setTimeout(() => message.classList.remove("shown"), isError ? 12000 : 2500);
}

/** A modal dialog. Resolves to whether it was confirmed. */
export function ask(title, content, confirm, cancel = "Cancel") {
  const buttons = [
    el("button.primary", { value: "yes" }, confirm),
    cancel && button(cancel, () => dialog.close()),
  ];
  const form = el("form", { method: "dialog" }, el("h2", {}, title), content);
  form.append(el("div.buttons", {}, buttons));
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !event.target.matches("select")) return;
    event.preventDefault();
    form.requestSubmit(buttons[0]);
  };
  const dialog = document.body.appendChild(el("dialog", { ariaLabel: title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** Sizes a canvas to the screen's pixels and clears it. Drawing is then in CSS pixels. */
export function clearedContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** Wraps `draw` so that it runs only when one of its arguments has changed. */
export function whenChanged(draw) {
  let last = [];
  return (...now) => {
    if (now.every((value, place) => place in last && Object.is(value, last[place]))) return;
    last = now;
    draw(...now);
  };
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
