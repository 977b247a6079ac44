//! The debug log in the output directory, which records why each mutant got its verdict.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, PoisonError};

use camino::Utf8Path;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use crate::executor::excerpt::Redactor;
use crate::report;

type Printer = Box<dyn Fn(&str) + Send + Sync>;

/// Flushes the file when dropped.
pub struct DebugLog(Arc<LogSink>);

struct LogSink {
    redactor: Redactor,
    /// `None` if the output directory cannot be written, which writing the report says.
    file: Mutex<Option<BufWriter<std::fs::File>>>,
    /// The most detailed level that is also printed.
    printed_level: Level,
    print_text: Printer,
}

struct RecordWriter<'a> {
    sink: &'a LogSink,
    level: Level,
}

impl DebugLog {
    /// Becomes the process's `tracing` subscriber. `verbosity` is the number of `-v` flags.
    pub fn install_subscriber(directory: &Utf8Path, redactor: Redactor, verbosity: u8, print_text: Printer) -> Self {
        let printed_level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(verbosity.min(2))];
        let file = Mutex::new(report::create_debug_log(directory).ok().map(BufWriter::new));
        let sink = Arc::new(LogSink { redactor, file, printed_level, print_text });
        let builder = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_target(false);
        builder.with_timer(tracing_subscriber::fmt::time::uptime()).with_writer(SharedSink(sink.clone())).init();
        Self(sink)
    }
}

impl Drop for DebugLog {
    fn drop(&mut self) {
        self.0.file.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

struct SharedSink(Arc<LogSink>);

impl<'a> MakeWriter<'a> for SharedSink {
    type Writer = RecordWriter<'a>;

    fn make_writer(&'a self) -> Self::Writer {
        RecordWriter { sink: &self.0, level: Level::DEBUG }
    }

    fn make_writer_for(&'a self, metadata: &Metadata<'_>) -> Self::Writer {
        RecordWriter { sink: &self.0, level: *metadata.level() }
    }
}

impl Write for RecordWriter<'_> {
    /// The subscriber passes each record whole, so no secret is split between calls.
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let text = self.sink.redactor.redact_text(&String::from_utf8_lossy(record));
        if self.level <= self.sink.printed_level {
            (self.sink.print_text)(&text);
        }
        if let Some(file) = &mut *self.sink.file.lock().unwrap_or_else(PoisonError::into_inner) {
            // A full disk is reported by the job or the report that it affects.
            let _ = file.write_all(text.as_bytes());
            let _ = (self.level <= Level::INFO).then(|| file.flush());
        }
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
