//! Drives a headless Chromium by its DevTools protocol, so that keys and the pointer are real input.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use streamplan::Plan;
use tempfile::TempDir;

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    folder: TempDir,
}

impl Browser {
    /// Opens the plan's page at 1280 x 800. `fragment` is empty, or starts with `#`.
    pub fn open(plan: &Plan, fragment: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Chromium takes calls on descriptor 3 and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"])
            .args(["--headless", "--no-sandbox", "--remote-debugging-pipe"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, session: Value::Null, calls: 0, folder };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        browser.call("Runtime.enable", json!({}));
        browser.call("Page.enable", json!({}));
        browser.resize(1280, 800);
        browser.load(plan, fragment);
        browser
    }

    pub fn load(&mut self, plan: &Plan, fragment: &str) {
        let file = self.folder.path().join(format!("{}.html", self.calls));
        fs::write(&file, plan.to_html().unwrap()).unwrap();
        let url = format!("file://{}{fragment}", file.display());
        self.load_by("Page.navigate", json!({"url": url}));
    }

    pub fn reload(&mut self) {
        self.load_by("Page.reload", json!({}));
    }

    fn load_by(&mut self, method: &str, params: Value) {
        self.send(method, params);
        while self.receive()["method"] != "Page.loadEventFired" {}
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{call}\0").as_bytes()).unwrap();
    }

    /// Any exception in the page fails the test.
    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        assert!(message["method"] != "Runtime.exceptionThrown", "{message:#}");
        assert!(message["error"].is_null(), "{message:#}");
        message
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                return message["result"].take();
            }
        }
    }

    /// The value of an expression, once the page has been painted.
    pub fn eval(&mut self, script: &str) -> Value {
        let frame = "await new Promise(requestAnimationFrame)";
        let expression = format!("(async () => {{ {frame}; {frame}; return {script}; }})()");
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer:#}");
        answer["result"]["value"].take()
    }

    /// Of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        serde_json::from_value(self.eval(&format!("{all}.map((it) => it.textContent)"))).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Presses each of the keys, which are named as in `KeyboardEvent.key`.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "Escape" => (27, ""),
                _ => (0, if key.len() == 1 { key } else { "" }),
            };
            for kind in ["keyDown", "keyUp"] {
                let event =
                    json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    pub fn search(&mut self, text: &str) {
        self.press("/");
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Clicks the first element that the selector finds and whose text starts so. The pointer stays.
    pub fn click(&mut self, selector: &str, start: &str) {
        let place = self.eval(&format!(
            "[...document.querySelectorAll({selector:?})]
                .filter((it) => it.textContent.startsWith({start:?})).slice(0, 1)
                .map((it) => (it.closest('svg') || it.scrollIntoView({{block: 'nearest'}}), it.getClientRects()[0]))
                .map(({{x, y, width, height}}) => [x + width / 2, y + height / 2])[0]"
        ));
        assert!(place.is_array(), "no {selector} starts with {start:?}");
        for (kind, button) in [("Moved", "none"), ("Pressed", "left"), ("Released", "left")] {
            let (kind, x, y) = (format!("mouse{kind}"), &place[0], &place[1]);
            let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Runs a script that changes the address, and waits for the page to follow.
    pub fn change_address(&mut self, script: &str) {
        let changed = "addEventListener('hashchange', () => done(), {once: true})";
        self.eval(&format!("new Promise((done) => {{ {changed}; {script}; }})"));
    }

    pub fn screenshot(&mut self) -> Vec<u8> {
        self.eval("0");
        let answer = self.call("Page.captureScreenshot", json!({}));
        BASE64_STANDARD.decode(answer["data"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe is closed.
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
