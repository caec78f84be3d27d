// The in-page timer, shared by Traceloupe and its peers.
globalThis.probe = (() => {
  // A message posted from an animation frame is handled once that frame has been laid out and painted.
  const painted = () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(performance.now());
      port2.postMessage(0);
    });

  async function until(condition) {
    const holds = new Function("$", `return ${condition}`);
    const find = (selector) => document.querySelector(selector);
    const deadline = performance.now() + 120_000;
    do {
      await new Promise(requestAnimationFrame);
      if (performance.now() > deadline) throw new Error(`Never true: ${condition}`);
      const refusal = find("#toast .bad, .dialog-error:not(:empty)");
      if (refusal) throw new Error(refusal.textContent);
    } while (!holds(find));
    return painted();
  }

  let longest = 0;
  const note = (tasks) => (longest = Math.max(longest, ...tasks.map((task) => task.duration)));
  const observer = new PerformanceObserver((list) => note(list.getEntries()));
  observer.observe({ type: "longtask" });

  return {
    until,
    // Times from the next event of this type to the first frame in which the condition holds.
    arm(type, condition) {
      observer.takeRecords();
      longest = 0;
      this.elapsed = new Promise((resolve, reject) => {
        const start = ({ timeStamp }) => {
          this.startedAt = timeStamp;
          until(condition).then((end) => resolve(end - timeStamp), reject);
        };
        addEventListener(type, start, { capture: true, once: true });
      });
    },
    longestTask: () => (note(observer.takeRecords()), longest),
  };
})();
