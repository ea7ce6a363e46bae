<?xml version="1.0" encoding="UTF-8"?>
<!-- Read by Vitis, and by Gatemill's simulator. An addressQualifier of 1 is a buffer, and 0 a scalar. -->
<root versionMajor="1" versionMinor="6">
  <kernel name="@NAME@" language="ip_c" vlnv="user:kernel:@NAME@:1.0" attributes=""
          preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true"
          hwControlProtocol="ap_ctrl_hs">
    <ports>
      <port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32" portType="addressable" base="0x0"/>
      <port name="m_axi_a" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
      <port name="m_axi_b" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
      <port name="m_axi_out" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
    </ports>
    <args>
      <arg name="a" addressQualifier="1" id="0" port="m_axi_a" size="0x8" offset="0x10" type="uint*" hostOffset="0x0" hostSize="0x8"/>
      <arg name="b" addressQualifier="1" id="1" port="m_axi_b" size="0x8" offset="0x18" type="uint*" hostOffset="0x0" hostSize="0x8"/>
      <arg name="out" addressQualifier="1" id="2" port="m_axi_out" size="0x8" offset="0x20" type="uint*" hostOffset="0x0" hostSize="0x8"/>
      <arg name="n" addressQualifier="0" id="3" port="s_axi_control" size="0x4" offset="0x28" type="uint" hostOffset="0x0" hostSize="0x4"/>
    </args>
  </kernel>
</root>
