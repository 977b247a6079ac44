//! `cargo mutate browse`: triage the last run's survivors in the terminal.

mod draw;
mod programs;
mod session;

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use console::Term;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use self::session::{Request, Session};
use crate::cli::Location;
use crate::commands::last_run::load_last_run;
use crate::model::exit::Exit;
use crate::report::scope;
use crate::report::terminal::streams;

/// The maximum delay before a signal is handled.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

static SIGNAL_RECEIVED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
}

pub fn browse_survivors(args: Args) -> Result<Exit> {
    let project = args.location.resolve_project()?;
    let (report, _) = load_last_run(&project)?;
    ensure!(
        io::stdin().is_terminal() && Term::stdout().is_term(),
        "`browse` needs a terminal; use `cargo mutate show ID`, or open {}",
        project.output.join("index.html")
    );
    let scope = scope::describe_scope(&report);
    let Some(mut session) = Session::new(project, report) else {
        streams::write_stdout(["The last run has no survivors to browse.", &scope])?;
        return Ok(Exit::Success);
    };
    // The default signal action would leave the terminal in raw mode.
    ctrlc::set_handler(|| SIGNAL_RECEIVED.store(true, Relaxed))?;
    loop {
        let request = ratatui::try_init().map_err(Into::into).and_then(|screen| run_event_loop(screen, &mut session));
        let restored = ratatui::try_restore();
        let request = request?;
        restored?;
        match request {
            Request::Quit if SIGNAL_RECEIVED.load(Relaxed) => return Ok(Exit::Interrupted),
            Request::Quit => return Ok(Exit::Success),
            Request::Edit => session.open_editor(),
            Request::Rerun => session.rerun_mutant(),
        }
        // A Ctrl-C while another program had the terminal was meant for that program.
        SIGNAL_RECEIVED.store(false, Relaxed);
    }
}

/// Runs until a request needs the terminal to be restored.
fn run_event_loop(mut screen: DefaultTerminal, session: &mut Session) -> Result<Request> {
    loop {
        screen.draw(|frame| draw::draw_screen(frame, session))?;
        while !event::poll(POLL_INTERVAL)? {
            if SIGNAL_RECEIVED.load(Relaxed) {
                return Ok(Request::Quit);
            }
        }
        if let Event::Key(key) = event::read()?
            && !key.is_release()
            && let Some(request) = session.handle_key(key)
        {
            return Ok(request);
        }
    }
}
