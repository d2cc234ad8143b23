// Starts the page. CMake joins all modules into one script, and puts this one last.
import { embeddedAnswers, fileSource } from "./file_source.js";
import { liveSource } from "./live_source.js";
import { App } from "./app.js";

const isFile = embeddedAnswers().length > 0;
if (!isFile && location.search) history.replaceState(null, "", location.pathname + location.hash); // a used token
new App(isFile ? fileSource() : liveSource()).start();
