// What the page asks of the server, and how it leaves for another page.

export const exam = JSON.parse(document.body.dataset.exam);
export let leaving = false;

export const RETRY_MS = 1000;

export function leave(address, message = "", kind = "message") {
  leaving = true;
  sessionStorage.setItem(kind, message);
  location.assign(address);
}

// With a `body`, which is JSON, the request is a POST. `read` takes the content from the answer.
export async function ask(address, body, read = answer => answer.json()) {
  const headers = { "Content-Type": "application/json", "X-Token": exam.token };
  const answer = await fetch(address, { method: body ? "POST" : "GET", headers, body }).catch(() => null);
  const content = await (answer?.ok ? read(answer) : answer?.json())?.catch(() => null);
  if (!content) throw Object.assign(Error("The server did not answer. Your changes are kept on this page."), { transient: true });
  if (answer.ok) return content;
  if (answer.status === 401 || answer.status === 412) leave(location.href, content.error, "fault");
  throw Error(content.error);
}

// An answer that follows the marks. One request runs at a time, for the newest marks, so a drag builds up no queue.
export class Latest {
  #asked;
  #wanted;
  #running = null;
  #failed = false;

  constructor(marks, answer, onAnswer) {
    this.#asked = this.#wanted = JSON.stringify(marks);
    Object.assign(this, { answer, onAnswer });
  }

  get isCurrent() {
    return this.#asked === this.#wanted;
  }

  // The marks that the answer is for.
  get answered() {
    return JSON.parse(this.#asked);
  }

  follow(address, marks) {
    this.address = address;
    this.#wanted = JSON.stringify(marks);
    if (!this.isCurrent) this.#running ??= this.#run();
  }

  // The answer for the newest marks. A request that failed is made again.
  async settled() {
    if (this.#failed) this.#running ??= this.#run();
    while (this.#running) await this.#running;
    return this.answer;
  }

  async #run() {
    const asked = this.#wanted;
    this.#failed = false;
    this.answer = await ask(this.address, asked).catch(error => {
      this.#failed = true;
      if (error.transient) setTimeout(() => this.settled(), RETRY_MS);
      return { fault: error.message };
    });
    this.#asked = asked;
    this.#running = this.isCurrent ? null : this.#run();
    this.onAnswer();
  }
}
