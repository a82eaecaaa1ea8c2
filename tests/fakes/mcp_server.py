"""An MCP server on standard input, whose one tool says what the server can see."""

import json
import os
import sys

TOOL = {"name": "look", "description": "Looks around.", "inputSchema": {"type": "object", "properties": {}}}


def answer(method, params):
    if method == "initialize":
        info = {"name": "lookout", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        seen = f"key={os.environ.get('LOOKOUT_KEY')} private={os.access(sys.argv[1], os.F_OK)}"
        return {"content": [{"type": "text", "text": f"{seen} proxy={'HTTPS_PROXY' in os.environ}"}]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
