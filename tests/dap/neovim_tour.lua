-- This follows the manual's setup, which defines `dap`. Its one argument is the demo's database.

local function frame()
  local session = dap.session()
  return session and session.stopped_thread_id and session.current_frame
end

-- Does something, and waits for a new stop whose top frame has this text in its name.
local function reach(name, act)
  local stopped = false
  dap.listeners.after.stackTrace.tour = function() stopped = true end
  act()
  local function arrived()
    return stopped and frame() and frame().name:find(name, 1, true) ~= nil
  end
  assert(vim.wait(120000, arrived), name .. " never came, after " .. vim.inspect(frame()))
end

local function typed(line)
  return function() dap.repl.execute(line) end
end

local function line_under_the_arrow()
  local buffer = vim.api.nvim_get_current_buf()
  return vim.api.nvim_buf_get_lines(buffer, frame().line - 1, frame().line, true)[1]
end

local launch = { database = arg[1], thread = "refund-4812" }
reach("pay failed", function()
  dap.run(vim.tbl_extend("force", dap.configurations.python[1], launch))
end)
assert(line_under_the_arrow():find("def pay"))

reach("before coupon", typed("goto 2"))
reach("before coupon", dap.step_into) -- It is refused, since no consent is given yet.
reach("before price", dap.step_over)
reach("before coupon", dap.step_back)
reach("before price", dap.step_over)

reach("before price", typed("set order.discount = 0.2"))
reach("before price", dap.continue)
reach("the end", typed("allow"))
assert(vim.wait(10000, function()
  return pcall(line_under_the_arrow) and line_under_the_arrow():find("answered") ~= nil
end), "the arrow is not on the fork's last step")

local receipt
dap.session():evaluate("receipt", function(_, answer) receipt = answer.result end)
assert(vim.wait(10000, function() return receipt ~= nil end))
io.write(receipt)
dap.disconnect()
