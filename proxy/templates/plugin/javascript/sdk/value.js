// Reads JSON by type, and names a mistake by its place.

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** Something wrong with settings, evidence or a message, at a JSON pointer. */
export class Mistake extends Error {
  /** @param {string} reason */
  constructor(reason, pointer = "") {
    super(pointer ? `${pointer}: ${reason}` : reason);
    this.problem = { pointer, message: reason };
  }

  /**
   * Any other error is a bug, and is thrown on.
   * @param {unknown} error
   */
  static caught(error) {
    if (error instanceof Mistake) return error;
    throw error;
  }
}

/** A JSON value. Each method throws a `Mistake` if the value is not of the type asked for. */
export class Value {
  /** @param {unknown} data */
  constructor(data, pointer = "") {
    this.data = data;
    this.pointer = pointer;
  }

  /** @param {string} reason */
  mistake(reason) {
    return new Mistake(reason, this.pointer);
  }

  text() {
    if (typeof this.data !== "string") throw this.mistake("expected a string");
    return this.data;
  }

  integer() {
    if (!Number.isSafeInteger(this.data)) throw this.mistake("expected an integer");
    return Number(this.data);
  }

  /** An RFC 3339 time, as milliseconds since the Unix epoch. */
  time() {
    const [text, clock] = RFC_3339.exec(this.text()) ?? [""];
    const time = Date.parse(text);
    // Date would take February 30 for a day in March.
    if (Number.isNaN(time) || !new Date(`${clock}Z`).toISOString().startsWith(clock)) {
      throw this.mistake("expected a time such as 2030-01-31T12:00:00Z");
    }
    return time;
  }

  items() {
    if (!Array.isArray(this.data)) throw this.mistake("expected an array");
    return this.data.map((item, index) => this.#child(String(index), item));
  }

  /** @returns {[string, Value][]} */
  members() {
    return Object.entries(this.#object()).map(([name, item]) => [name, this.#child(name, item)]);
  }

  /**
   * The member of this name. Another spelling of it is a mistake: some parsers take `Name` for
   * `name`, or `messageId` for `message_id`, so the agent could act on a value that policy never saw.
   * @param {string} name
   */
  get(name) {
    const [members, folded] = [this.#object(), fold(name)];
    if (Object.keys(members).some((other) => other !== name && fold(other) === folded)) {
      throw this.mistake(`\`${name}\` is also spelt another way`);
    }
    if (!Object.hasOwn(members, name)) throw this.mistake(`missing field \`${name}\``);
    return this.#child(name, members[name]);
  }

  /**
   * This object, which may have no other members.
   * @param {string[]} names
   */
  only(...names) {
    for (const [name, member] of this.members()) {
      if (!names.includes(name)) {
        throw member.mistake(`unknown field \`${name}\`, expected ${names.join(" or ")}`);
      }
    }
    return this;
  }

  #object() {
    if (typeof this.data !== "object" || this.data === null || Array.isArray(this.data)) {
      throw this.mistake("expected an object");
    }
    return /** @type {Record<string, unknown>} */ (this.data);
  }

  /**
   * @param {string} name
   * @param {unknown} data
   * @returns {Value}
   */
  #child(name, data) {
    return new Value(data, `${this.pointer}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`);
  }
}

/** @param {string} name */
function fold(name) {
  const plain = name.replaceAll("\u0130", "i").replaceAll("_", "").replaceAll("-", "");
  return plain.toUpperCase().toLowerCase();
}
