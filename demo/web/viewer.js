// The 3D view, of the GLB that demo/scene.py writes.
async function createViewer(canvas, onPick) {
  const { CreateViewerForCanvas } = await import(new URL(settings.viewerModule, document.baseURI));
  let details, drawn = {}, progress = [], picked = new Set(), boxed = [], frame;
  const viewer = await CreateViewerForCanvas(canvas, {
    engine: "WebGL",
    useRightHandedSystem: true,
    // Its own lighting is tinted blue, so the GLB brings lamps.
    environmentConfig: { intensity: 0 },
    postProcessing: { toneMapping: "none", ssao: "disabled" },
    onInitialized: (given) => (details = given),
  });
  const { scene, camera } = details;
  const HOME = { alpha: 1.08, beta: 1.2, radius: 2.7, target: camera.target.scale(0) };
  const SECONDS = 0.6;

  function look({ target, ...orbit }) {
    camera.stopInterpolation();
    camera.target = target.clone();
    Object.assign(camera, orbit, { lowerRadiusLimit: 0.1, upperRadiusLimit: 20, minZ: 0.02, maxZ: 50 });
    details.markSceneMutated();
  }

  function move(now, last = now) {
    const step = (now - last) / 1000 / SECONDS;
    let moving = false;
    drawn.motions?.forEach((motion, number) => {
      const node = scene.getNodeByName(`part ${number}`);
      const goal = Number(picked.has(`part ${number}`)), was = progress[number] ?? 0;
      if (!motion || !node) return;
      progress[number] = was + Math.max(-step, Math.min(step, goal - was));
      moving ||= Math.abs(progress[number] - goal) > 1e-9;
      const share = (1 - Math.cos(Math.PI * progress[number])) / 2, half = (share * motion.turn) / 2;
      node.rest ??= node.position.clone();
      node.position = node.rest.clone().addInPlaceFromFloats(...motion.axis.map((x) => x * share * motion.slide));
      node.rotationQuaternion.set(...motion.axis.map((x) => x * Math.sin(half)), Math.cos(half));
    });
    details.markSceneMutated();
    if (moving) frame = requestAnimationFrame(() => move(performance.now(), now));
  }

  function mark() {
    for (const mesh of scene.meshes) {
      const [kind, number] = mesh.name.split(" ");
      if (kind === "grasp") mesh.setEnabled(picked.has(mesh.name));
      if (kind === "box") mesh.setEnabled(picked.has(`part ${number}`) || boxed.includes(+number));
    }
    cancelAnimationFrame(frame);
    move(performance.now());
  }

  let pressed;
  canvas.addEventListener("pointerdown", (event) => (pressed = event));
  canvas.addEventListener("pointerup", async (event) => {
    if (!pressed || Math.hypot(event.x - pressed.x, event.y - pressed.y) > 4) return;
    // The nearest that moves, so that a door opens by its handle.
    const hit = await details.pick(event.offsetX, event.offsetY), parts = [];
    for (let node = hit?.pickedMesh; node; node = node.parent) {
      if (node.name.startsWith("part ")) parts.push(node.name);
    }
    if (parts.length) onPick(parts.find((name) => drawn.motions[name.split(" ")[1]]) ?? parts[0]);
  });

  let wanted, loading = Promise.resolve();
  async function load() {
    if (wanted.url === drawn.url) return;
    const next = wanted, isSame = next.identity === drawn.identity;
    const { alpha, beta, radius } = camera, before = { alpha, beta, radius, target: camera.target.clone() };
    const pause = details.suspendRendering();
    try {
      drawn = next;
      await viewer.loadModel(new URL(next.url, document.baseURI).href, { pluginExtension: ".glb" });
      scene.getNodeByName("lamps").parent = camera;
      if (!isSame) progress = [];
      look(isSame ? before : HOME);
      mark();
    } finally {
      pause.dispose();
    }
  }

  return {
    recentre: () => look(HOME),
    show(next, chosen) {
      [wanted, boxed, picked] = [next, next.boxed, chosen];
      mark();
      return (loading = loading.catch(() => {}).then(load));
    },
  };
}
