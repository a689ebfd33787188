// Files as [path, File] pairs, from a drop or a file input, and saving one.
const isVisible = ([path]) => !path.split("/").slice(1).some((name) => name.startsWith("."));

async function filesUnder(entry) {
  if (entry.isFile) {
    return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  }
  const reader = entry.createReader(), found = [];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const each of some.filter(({ name }) => !name.startsWith("."))) {
      if (found.length > settings.maxFiles) return found;
      found.push(...(await filesUnder(each)));
    }
  }
  return found;
}

async function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry(), file = item.getAsFile();
    return entry?.isDirectory ? filesUnder(entry) : [[file.name, file]];
  });
  return (await Promise.all(found)).flat();
}

function chosenFiles(input) {
  return [...input.files].map((file) => [file.webkitRelativePath || file.name, file]).filter(isVisible);
}

function refusal(files) {
  const count = (number) => number.toLocaleString("en");
  if (!files.length) return "There are no files in that.";
  if (files.length > settings.maxFiles) return `Drop at most ${count(settings.maxFiles)} files.`;
  const bytes = files.reduce((sum, [, file]) => sum + file.size, 0);
  return bytes > settings.maxBytes && `Drop at most ${count(settings.maxBytes / 1e6)} MB at once.`;
}

function save(url, name) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}
