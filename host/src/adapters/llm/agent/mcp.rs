//! Serves `run_program` over MCP. It runs nothing itself: a call waits for the result that the pass hands in.

use crate::adapters::llm::{ToolResult, tool};
use crate::adapters::network;
use crate::util::wait;
use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// The agent starts the host with this, as its MCP server.
pub(crate) const BRIDGE_COMMAND: &str = "__mcp-bridge";

/// Joins standard input and output to the socket of a [`ToolServer`].
pub(crate) fn bridge(
    socket: &Path,
    mut input: impl Read + Send + 'static,
    mut output: impl Write,
) -> Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    let mut sending = stream.try_clone()?;
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut input, &mut sending);
        sending.shutdown(std::net::Shutdown::Both)
    });
    Ok(std::io::copy(&mut stream, &mut output).map(drop)?)
}

/// The last turn's results, each with the source of its program.
#[derive(Clone, Default)]
struct Results(Arc<Mutex<Vec<(String, ToolResult)>>>);

pub(crate) struct ToolServer {
    results: Results,
    task: tokio::task::JoinHandle<()>,
}

impl ToolServer {
    pub(crate) fn start(socket: &Path) -> Result<Self> {
        let (listener, results) = (UnixListener::bind(socket)?, Results::default());
        listener.set_nonblocking(true)?;
        let handler = results.clone();
        let task = network::spawn(async move {
            if let Err(error) = serve(listener, handler).await {
                tracing::debug!(%error, "the MCP server ended");
            }
        });
        Ok(Self { results, task })
    }

    pub(crate) fn answer(&self, results: impl Iterator<Item = (String, ToolResult)>) {
        *self.results.0.lock().unwrap() = results.collect();
    }
}

impl Drop for ToolServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(listener: UnixListener, handler: Results) -> Result<()> {
    let (listener, mut clients) = (
        tokio::net::UnixListener::from_std(listener)?,
        tokio::task::JoinSet::new(),
    );
    // The agent may start its server more than once.
    loop {
        let (stream, handler) = (listener.accept().await?.0, handler.clone());
        clients.spawn(async move { handler.serve(stream).await.ok()?.waiting().await.ok() });
    }
}

impl Results {
    fn take(&self, source: &str) -> Option<ToolResult> {
        let mut results = self.0.lock().unwrap();
        let index = results.iter().position(|(own, _)| own == source)?;
        Some(results.remove(index).1)
    }
}

impl ServerHandler for Results {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // Past its usual size, the agent would put a result into a file that the model cannot read.
        let meta = json!({"anthropic/maxResultSizeChars": 500_000});
        let tool = json!({"name": tool::NAME, "description": tool::DESCRIPTION, "inputSchema": tool::schema(), "_meta": meta});
        let tool = serde_json::from_value(tool)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let source = request
            .arguments
            .as_ref()
            .and_then(|arguments| arguments.get("source")?.as_str());
        while !context.ct.is_cancelled() {
            if let Some(result) = self.take(source.unwrap_or_default()) {
                // Never as an error, whose text the agent would shorten.
                return Ok(CallToolResult::success(vec![ContentBlock::text(result.text)]).into());
            }
            tokio::time::sleep(wait::POLL).await;
        }
        Err(ErrorData::internal_error("the call was cancelled", None))
    }
}
