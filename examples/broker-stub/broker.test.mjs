// Holds a Broker stub against the output of `quiesce fixtures`. README.md has the commands.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const { Broker } = await import(`./${process.env.STUB ?? 'faithful'}.mjs`);
const { format, fixtures } = JSON.parse(readFileSync(process.env.FIXTURES ?? 'fixtures.json', 'utf8'));
assert.equal(format, 1);

for (const { name, broker: kind, why, steps } of fixtures) {
  test(`${kind} Broker: ${name}`, () => {
    const broker = new Broker();
    for (const { event, call, expect, ...request } of steps) {
      if (event) broker.happen(event, request);
      else assert.deepEqual({ ...broker[call](request), lease: broker.lease }, expect, why.join('; ') || undefined);
    }
  });
}
