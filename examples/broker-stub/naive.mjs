// The stub that hides the cancel wedge: it releases for a Broker process that never acquired.
import { Broker as Faithful } from './faithful.mjs';

export class Broker extends Faithful {
  mayRelease() {
    return true;
  }
}
