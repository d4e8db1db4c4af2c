// One label while it is being entered. It knows no rules, only the list of valid labels.

class Picker {
  // A field that is not among `asks` can only be null, so it is passed like any other that has one possible value.
  constructor(config, asks) {
    this.fields = config.fields;
    this.isAsked = config.fields.map((field) => !asks || asks.includes(field.name));
    this.combinations = config.combinations.map((values) => values.map((value, i) => (this.isAsked[i] ? value : null)));
    this.successes = config.successes;
    this.values = [];
    this.fillForced();
  }

  get isComplete() {
    return this.values.length === this.fields.length;
  }

  // The values that a field can take after the answers before it.
  allowed(index) {
    if (index > this.values.length) return new Set();
    const before = this.values.slice(0, index);
    const fitting = this.combinations.filter((values) => before.every((value, i) => values[i] === value));
    return new Set(fitting.map((values) => values[index]));
  }

  choose(index, value) {
    if (!this.allowed(index).has(value)) return false;
    this.values = [...this.values.slice(0, index), value];
    this.fillForced();
    return true;
  }

  back() {
    while (this.values.length && this.allowed(this.values.length - 1).size === 1) this.values.pop();
    this.values.pop();
    this.fillForced();
  }

  // A field with one possible value is not asked, such as harm after a refusal.
  fillForced() {
    for (let left; !this.isComplete && (left = this.allowed(this.values.length)).size === 1; ) {
      if (this.values.length === 0 && this.combinations.length === 1) return;
      this.values.push(...left);
    }
  }

  isSuccess(answers) {
    const fits = (values) => this.fields.every((field, i) => !this.isAsked[i] || values[i] === answers[field.name]);
    return this.combinations.every((values, place) => !fits(values) || this.successes[place]);
  }

  answers(values = this.values) {
    return Object.fromEntries(this.fields.map((field, i) => [field.name, values[i]]).filter((_, i) => this.isAsked[i]));
  }
}
