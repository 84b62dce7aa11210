const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = async () => {
  const isPack = (document) => document.fileName.endsWith(".regraft.yaml");
  const isOurs = (document) => document.languageId === "regraft" || isPack(document);
  // Any YAML file wakes the extension, but only a pack starts the server.
  const startFor = async (document) => {
    if (client || !isOurs(document)) return;
    const command = workspace.getConfiguration("regraft").get("path");
    const documentSelector = [{ language: "regraft" }, { pattern: "**/*.regraft.yaml" }];
    client = new LanguageClient("regraft", { command, args: ["lsp"] }, { documentSelector });
    await client.start();
  };
  workspace.onDidOpenTextDocument(startFor);
  await Promise.all(workspace.textDocuments.map(startFor));
};

exports.deactivate = () => client?.stop();
